// Heads for outputs that probing cannot explain: a card names them, or their shapes do. They are taken on
// trust.
#pragma once

#include <string>
#include <vector>

#include "runtime/formats/onnx/translate/metadata.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

/// Throws InputError for a name that is not known, or that does not fit the outputs' shapes.
Head stated_head(Graph& graph, const std::vector<ValueId>& outputs, const std::string& name);

/// Gives a head, and warns of it, where the outputs have the very shapes of a known family's.
std::optional<Head> guess_head(Model& model, const std::vector<ValueId>& outputs, const Metadata& metadata);

/// Each name, with its meaning.
std::string stated_head_names();

}  // namespace saccade::onnx
