#include "hal/backends/opencl/properties.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "saccade/error.h"

namespace saccade::hal::opencl {
namespace {

/// Calls one of the Get...IDs functions.
template <class Id, class Get, class... Arguments>
std::vector<Id> list_ids(Get function, Arguments... arguments) {
  cl::Uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != cl::kSuccess || count == 0) return {};
  std::vector<Id> ids(count);
  if (function(arguments..., count, ids.data(), nullptr) != cl::kSuccess) return {};
  return ids;
}

bool compiles_our_kernels(cl::Device id) {
  return query<cl::Uint>(api().GetDeviceInfo, id, cl::kCompilerAvailable) != 0 &&
         query_text(api().GetDeviceInfo, id, cl::kLanguageVersion) >= "OpenCL C 1.2";
}

Properties read_properties(cl::Platform platform, cl::Device id) {
  const auto info = api().GetDeviceInfo;
  Properties device;
  device.id = id;
  device.name = trimmed(query_text(info, id, cl::kDeviceName));
  device.driver = fmt::format("{}, {}, {}", query_text(api().GetPlatformInfo, platform, cl::kPlatformName),
                              query_text(api().GetPlatformInfo, platform, cl::kPlatformVersion),
                              query_text(info, id, cl::kDriverVersion));
  device.extensions = query_text(info, id, cl::kExtensions);
  device.is_cpu =
      (query<cl::Bits>(info, id, cl::kDeviceType) & (cl::kTypeCpu | cl::kTypeGpu)) == cl::kTypeCpu;
  device.compute_units = std::max(1, static_cast<int>(query<cl::Uint>(info, id, cl::kComputeUnits)));
  device.float_lanes = static_cast<int>(query<cl::Uint>(info, id, cl::kNativeFloatWidth));
  auto max_group = query<cl::Size>(info, id, cl::kMaxGroupSize);
  if (const auto sides = query_list<cl::Size>(info, id, cl::kMaxItemSizes); !sides.empty())
    max_group = std::min(max_group, sides[0]);
  device.max_group = static_cast<std::int64_t>(max_group);
  device.local_bytes = query<std::int64_t>(info, id, cl::kLocalMemorySize);
  device.dedicated_local = query<cl::Uint>(info, id, cl::kLocalMemoryType) == cl::kDedicatedLocalMemory;
  device.max_allocation = query<std::int64_t>(info, id, cl::kMaxAllocation);
  const auto arithmetic = query<cl::Bits>(info, id, cl::kSingleConfig);
  device.fast_fma = (arithmetic & cl::kHasFma) != 0;
  device.exact_division = (arithmetic & cl::kHasExactDivision) != 0;
  return device;
}

Probe look() {
  try {
    api();
  } catch (const Error& error) {
    return {{}, fmt::format("{}. Install ocl-icd-libopencl1, and the GPU's OpenCL driver", error.what())};
  }
  Probe found;
  for (const cl::Platform platform : list_ids<cl::Platform>(api().GetPlatformIDs))
    for (const cl::Device id : list_ids<cl::Device>(api().GetDeviceIDs, platform, cl::kTypeAll))
      if (compiles_our_kernels(id)) found.devices.push_back(read_properties(platform, id));
  std::stable_partition(found.devices.begin(), found.devices.end(),
                        [](const Properties& device) { return !device.is_cpu; });
  if (found.devices.empty())
    found.obstacle =
        "no driver offers a device with OpenCL C 1.2. Install the GPU's, name it in /etc/OpenCL/vendors, and "
        "check that this user may open the GPU's file in /dev";
  return found;
}

}  // namespace

bool Properties::has(const std::string& extension) const {
  return (" " + extensions + " ").find(" " + extension + " ") != std::string::npos;
}

const Probe& probe() {
  static const Probe found = look();
  return found;
}

}  // namespace saccade::hal::opencl
