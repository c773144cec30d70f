// How a convolution is cut up for the lean kernels.
#pragma once

#include "hal/backends/cuda/tiling.h"

namespace saccade::hal::cuda {

/// Adds every way in which a lean variant can run a shape on the GPU, if there is any.
void add_lean_tilings(const ConvShape& shape, const ConvVariant& variant, const Gpu& gpu,
                      std::vector<Tiling>& all);

}  // namespace saccade::hal::cuda
