// Backpropagation, as a pass that appends ordinary nodes to a graph. They get the same kernels as any others.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/graph.h"

namespace saccade::gradient {

/// Gives each fused activation and residual a node of its own again, as `append_backward` needs. The passes
/// later fuse whichever the gradient does not read.
void unfuse(Graph& graph);

/// Each seed is a value, and then the loss's own gradient to it. Returns the gradient to the graph's first
/// input. Throws InputError, naming `path` and every layer, where some on the way have no gradient.
ValueId append_backward(Graph& graph, const std::vector<std::pair<ValueId, ValueId>>& seeds,
                        const std::string& path);

}  // namespace saccade::gradient
