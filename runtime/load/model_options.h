// Applying the model options to an imported model.
#pragma once

#include <string>
#include <utility>

#include "runtime/graph/model.h"
#include "runtime/load/card.h"

namespace saccade::load {

/// Width and height from "640x480", or from "640" for a square; zeros from an empty text.
std::pair<int, int> parse_size(const std::string& text);

/// Sets a detector's pre-processing, thresholds, anchors and labels from `model.options` and its card.
/// `warn` says what has been left to a guess.
void apply_detector_options(Model& model, const Card& card, bool warn);

/// Throws InputError for a value that would suit no model, while its line in the card is still known.
void check_option_values(const Card& card);

}  // namespace saccade::load
