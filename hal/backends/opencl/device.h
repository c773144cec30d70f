// OpenCL devices, for the registry.
#pragma once

#include "hal/device/registry.h"

namespace saccade::hal::opencl {

const Device& device();

}  // namespace saccade::hal::opencl
