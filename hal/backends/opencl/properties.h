// The machine's OpenCL devices, and what kernels need to know of one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hal/backends/opencl/api.h"

namespace saccade::hal::opencl {

/// Only NVIDIA's driver has it.
constexpr char kNvidiaExtension[] = "cl_nv_device_attribute_query";

struct Properties {
  cl::Device id = nullptr;
  std::string name;
  std::string driver;  ///< The platform, and its and the driver's versions.
  std::string extensions;
  bool is_cpu = false;
  int compute_units = 1;
  int float_lanes = 1;  ///< Of its own vectors.
  std::int64_t max_group = 1;
  std::int64_t local_bytes = 0;
  bool dedicated_local = false;  ///< Its local memory is faster than its cache.
  std::int64_t max_allocation = 0;
  bool fast_fma = false, exact_division = false;

  bool has(const std::string& extension) const;
};

struct Probe {
  std::vector<Properties> devices;  ///< Those that can compile OpenCL C 1.2, with CPUs last.
  std::string obstacle;             ///< When there are none: why, and the cure.
};

/// It looks once, and never throws.
const Probe& probe();

}  // namespace saccade::hal::opencl
