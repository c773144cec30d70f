// Applying the model options to an imported model.
#pragma once

#include "runtime/graph/model.h"
#include "runtime/load/card.h"

namespace saccade::load {

/// Sets a detector's pre-processing, thresholds, anchors and labels from `model.options` and its card,
/// which have been checked. `warn` says what has been left to a guess.
void apply_detector_options(Model& model, const Card& card, bool warn);

/// The same for a classifier of so many classes.
void apply_classifier_options(Model& model, int classes, const Card& card);

/// Only those of `options` that say which detections are kept. The model has its head and its labels.
void apply_selection(Model& model, const ModelOptions& options);

}  // namespace saccade::load
