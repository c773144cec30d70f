// The CUDA runtime reports most faults alike. The machine's files tell them apart.
#pragma once

#include <string>
#include <vector>

#include "hal/device/device.h"

namespace saccade::hal {

/// What a machine shows of its NVIDIA GPUs, whether or not CUDA works.
struct GpuSigns {
  bool jetson = false;
  bool on_pci = false;
  bool kernel_driver = false;
  bool hidden = false;               ///< CUDA_VISIBLE_DEVICES is set.
  std::vector<std::string> nodes;    ///< The GPU's files in /dev.
  std::vector<std::string> refused;  ///< Those that this user may not read and write.
};

/// `root` is "" for this machine, or the folder of a recorded tree.
GpuSigns read_gpu_signs(const std::string& root);

/// A pure function: the real cause, and its cure, of what the CUDA runtime said of GPU `index`.
GpuProbe diagnose(GpuProbe said, const GpuSigns& signs, int index);

}  // namespace saccade::hal
