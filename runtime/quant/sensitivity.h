// How much of the noise in each channel reaches the network's outputs.
#pragma once

#include <vector>

#include "runtime/quant/statistics.h"

namespace saccade::quant {

/// For each value, and each channel of one that has statistics: what noise of variance 1 there adds to the
/// outputs' variance, as a share of that.
using Sensitivities = std::vector<std::vector<double>>;

/// From the outputs back, each number's share of their variance is divided among the numbers that it is made
/// of, by what those add to its own variance. That takes channels to be independent, so it is rough. But it
/// needs no run and no derivative, and since the shares keep their sum, it does not drift with depth.
Sensitivities estimate_sensitivities(const Model& model, const Statistics& statistics);

}  // namespace saccade::quant
