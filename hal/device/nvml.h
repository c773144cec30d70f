// NVIDIA's management library, which comes with the driver of a discrete GPU or a Thor.
#pragma once

#include "hal/device/machine.h"

namespace saccade::hal {

/// Fills in the readings that are still empty. It does nothing where there is no such library.
void add_nvml_readings(int index, GpuReadings& readings);

}  // namespace saccade::hal
