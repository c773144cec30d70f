// Chooses a scale and a zero point for each channel of each value.
#pragma once

#include "runtime/quant/statistics.h"

namespace saccade::quant {

/// The network input's: the 256 values of a pixel are the 256 codes, wherever 0 lies among them.
Quantisation pixel_quantisation(const Model& model);

/// Quantises each value that `statistics` describes. Channels that a node only moves share their encoding.
void choose_scales(Model& model, const Statistics& statistics);

}  // namespace saccade::quant
