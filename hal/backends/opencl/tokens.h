// The kernels of a transformer's operations.
#pragma once

#include "hal/backends/opencl/kernel.h"

namespace saccade::hal::opencl {

Kernel generate(const LayerNorm& op, const Target& target);
Kernel generate(const Attention& op, const Target& target);
Kernel generate(const DeformableAttention& op, const Target& target);

}  // namespace saccade::hal::opencl
