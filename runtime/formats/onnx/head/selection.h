// Files that choose their own best boxes, by top-k or NMS, or each box's best class. The backend's own
// selection replaces theirs.
#pragma once

#include <optional>

#include "runtime/formats/onnx/head/prediction.h"
#include "runtime/formats/onnx/translate/translator.h"

namespace saccade::onnx {

struct Selection {
  Prediction prediction;  ///< What it chooses from.
  hal::Suppression suppression;
};

/// Finds the tables that the file's outputs are chosen from. It plants a few objects in them and runs the
/// rest of the file, and gives none unless those come out. `suppression` holds the defaults.
std::optional<Selection> find_selection(const Translator& translator, Probe& probe,
                                        hal::Suppression suppression);

/// TensorRT's plug-in may take logits. Call this before making the probe.
void activate_plugin_scores(Translator& translator);

}  // namespace saccade::onnx
