// The processor as a device.
#pragma once

#include "hal/device/registry.h"

namespace saccade::hal::cpu {

/// Its backends are `cpu` and `reference`.
const Device& device();

}  // namespace saccade::hal::cpu
