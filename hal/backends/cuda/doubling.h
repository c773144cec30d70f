// Upsampling by 2, to the nearest, which a neighbouring convolution can often do on the way.
#pragma once

#include "hal/backends/cuda/task.h"

namespace saccade::hal::cuda {

bool doubles(const Resize& resize);

/// Whether an INT8 convolution reads such an upsampling as a part of a concatenation, in a layout that lets
/// it read the smaller map instead.
bool can_read_halved(const Conv& conv, const Resize& resize, const Planning& planning);

/// The task of a convolution that does so. Gives nothing where that would be slower than two kernels.
std::optional<Task> doubling_task(FusedConv fused, const Doubling& doubling, const Planning& planning);

}  // namespace saccade::hal::cuda
