// From a head's numbers to boxes, on the device.
#pragma once

#include <cstdint>
#include <vector>

#include "hal/backends/opencl/task.h"

namespace saccade::hal::opencl {

bool can_detect(const Detect& detect);

/// One for each level, and then NMS. It sets `planning.results`: each sample's ResultHeader and boxes.
std::vector<Task> detect_tasks(const Detect& detect, Planning& planning);

}  // namespace saccade::hal::opencl
