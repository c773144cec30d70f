// Heads that probing cannot explain, but whose outputs have the very shapes of a known family's. A shape is
// no proof, so the network is run once, and its numbers must be what that family's are.
#pragma once

#include <optional>
#include <vector>

#include "runtime/formats/onnx/translate/metadata.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

/// None where no family has these shapes. Throws NoHead where one has, and the numbers belie it.
std::optional<Head> guess_head(Model& model, const std::vector<ValueId>& outputs, const Metadata& metadata);

}  // namespace saccade::onnx
