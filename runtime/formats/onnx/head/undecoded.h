// Files that give their maps, and leave the grid and the anchors to the program that reads them.
#pragma once

#include <vector>

#include "runtime/formats/onnx/head/prediction.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

/// Where the outputs are a pyramid of channels-first maps with three anchors to a cell, as in exports for
/// RKNN, appends nodes that lay each out as a table, and returns those. Else returns `outputs`.
std::vector<ValueId> with_maps_as_tables(Graph& graph, const std::vector<ValueId>& outputs);

[[noreturn]] void refuse_undecoded_boxes();

/// Gives the levels the coding of the one family that lays its maps out so. Throws NoHead where there is
/// none.
void assume_coding(const Model& model, const Prediction& prediction, std::vector<HeadLevel>& levels);

}  // namespace saccade::onnx
