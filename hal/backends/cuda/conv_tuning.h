// Choosing a convolution's tiling.
#pragma once

#include <optional>

#include "hal/backends/cuda/tiling.h"
#include "hal/device/backend.h"

namespace saccade::hal::cuda {

/// Empty when none fits. `n_tiles` is as for `tilings`; with it, nothing is timed.
std::optional<Tiling> choose_tiling(const ConvShape& shape, const Gpu& gpu, const CompileOptions& options,
                                    int n_tiles = 0);

}  // namespace saccade::hal::cuda
