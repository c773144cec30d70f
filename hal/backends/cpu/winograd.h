// 3x3 convolutions of stride 1 by Winograd's algorithm.
//
// Each patch of input pixels becomes a row in each of as many planes. Every plane is then a 1x1 convolution
// for the usual micro-kernel, and the planes' sums combine into the patch's output pixels.
//
// FP32 uses F(2x2, 3x3): 16 multiplies for four pixels, rather than 36. Its transforms only add and halve, so
// unlike those of larger patches they cost no accuracy to speak of.
//
// INT8 uses F(4x4, 3x3): 36 multiplies for sixteen pixels, rather than 144. It is exact. The filter's
// transform is scaled by 24 along each axis, which leaves whole numbers of 16 bits, and the sums wrap at 32
// bits. That determines any true sum below 2^25, and a layer whose weights could exceed that is computed
// directly.
#pragma once

#include "hal/backends/cpu/kernels.h"
#include "hal/backends/host/launch.h"

namespace saccade::hal::cpu {

/// For a convolution whose views satisfy `is_pixel_matrix`.
bool suits_winograd(const Conv& op, const Kernels& kernels, unsigned shuffle);

host::Launch plan_winograd(const Conv& op, const Kernels& kernels, const host::Context& context);

}  // namespace saccade::hal::cpu
