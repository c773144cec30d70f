// Frees a graph from the input size at which it was imported.
#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.h"

namespace saccade::onnx {

/// Rewrites the sizes that an exporter baked into Reshape, Slice and Resize as rules, by following the graph
/// at a second size. Returns why the graph keeps its size, as a clause, or nothing when it can take others.
/// `from_shape` lists the constants that were worked out from a shape.
std::string generalise_sizes(Graph& graph, const std::vector<ValueId>& from_shape);

}  // namespace saccade::onnx
