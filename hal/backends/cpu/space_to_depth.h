// The first layer of YOLOv5 and YOLOX, 6x6 at stride 2, as a 3x3 layer at stride 1 that Winograd can take.
// Each pixel of its input is a block of 2x2 pixels of the picture.
#pragma once

#include "hal/backends/cpu/plan.h"

namespace saccade::hal::cpu {

/// Gives nothing for any other convolution. Its views satisfy `is_pixel_matrix`.
Plan plan_space_to_depth(const Conv& op, const Kernels& kernels, const host::Context& context);

}  // namespace saccade::hal::cpu
