// Finds a translated file's detection head by what its graph does, and with it the family's pre-processing.
#pragma once

#include "runtime/formats/onnx/translate/metadata.h"
#include "runtime/formats/onnx/translate/translator.h"
#include "runtime/graph/model.h"

namespace saccade::onnx {

/// Sets the model's `head`, `family` and `preprocessing`; or else its `why_no_head`. `stated` is a card's
/// `head`, or empty.
void recognise_head(Translator& translator, const Metadata& metadata, const std::string& stated,
                    Model& model);

}  // namespace saccade::onnx
