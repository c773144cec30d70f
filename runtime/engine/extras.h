// From masks, keypoints and oriented boxes in a network's pixels to the same in a frame's.
#pragma once

#include "hal/device/backend.h"
#include "runtime/engine/boxes.h"

namespace saccade::engine {

/// `place_boxes`, with all that they carry.
void place_instances(const hal::SampleResult& sample, hal::BoxSpan boxes, const hal::Placement& placement,
                     const Crop& crop, Result& result);

}  // namespace saccade::engine
