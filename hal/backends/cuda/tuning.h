// Picks a convolution's tiling: from the tuning cache, by timing, or by the cost model.
#pragma once

#include <optional>

#include "hal/backends/cuda/tiling.h"
#include "hal/device/backend.h"

namespace saccade::hal::cuda {

/// Nothing, when no tiling fits. `n_tiles` is as for `tilings`.
std::optional<Tiling> choose_tiling(const ConvShape& shape, const Gpu& gpu, const CompileOptions& options,
                                    int n_tiles = 0);

}  // namespace saccade::hal::cuda
