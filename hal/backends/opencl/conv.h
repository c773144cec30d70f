// Convolutions: their kernels, their tiles, and the packing of their weights.
#pragma once

#include "hal/backends/opencl/task.h"

namespace saccade::hal::opencl {

Task conv_task(const Conv& conv, const Planning& planning);
Task deconv_task(const Deconv& deconv, const Planning& planning);

}  // namespace saccade::hal::opencl
