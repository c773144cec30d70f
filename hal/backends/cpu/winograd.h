// FP32 3x3 convolutions by Winograd's F(2x2, 3x3): 16 multiplies for four output pixels, rather than 36.
//
// Each patch of 4x4 input pixels becomes a row in each of 16 planes. Every plane is then a 1x1 convolution
// for the usual micro-kernel, and the 16 results combine into 2x2 output pixels. The transforms only add and
// halve, so unlike those of larger patches they cost no accuracy to speak of.
#pragma once

#include "hal/backends/cpu/kernels.h"
#include "hal/backends/host/launch.h"

namespace saccade::hal::cpu {

/// For a convolution whose views satisfy `is_pixel_matrix`.
bool suits_winograd(const Conv& op, unsigned shuffle);

host::Launch plan_winograd(const Conv& op, const Kernels& kernels, const host::Context& context);

}  // namespace saccade::hal::cpu
