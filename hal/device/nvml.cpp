#include "hal/device/nvml.h"

#include <cstdlib>
#include <sstream>

#include "base/shared_library.h"
#include "saccade/error.h"

namespace saccade::hal {
namespace {

using NvmlDevice = void*;

/// Null where it is absent or will not start.
const Library* nvml() {
  static const std::optional<Library> library = []() -> std::optional<Library> {
    try {
      Library loaded("libnvidia-ml.so.1");
      if (loaded.need<int()>("nvmlInit_v2")() == 0) return loaded;
      return std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }();
  return library ? &*library : nullptr;
}

/// Whether the function exists and succeeded.
template <class... Args>
bool call(const char* name, Args... args) {
  auto* function = nvml()->find<int(Args...)>(name);
  return function != nullptr && function(args...) == 0;
}

/// NVML counts every GPU, and CUDA only those that CUDA_VISIBLE_DEVICES lists.
NvmlDevice device_of(int index) {
  std::string id = std::to_string(index);
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    std::istringstream list(visible);
    for (int i = 0; i <= index; ++i) {
      if (!std::getline(list, id, ',')) return nullptr;
    }
  }
  NvmlDevice device = nullptr;
  const auto number = static_cast<unsigned>(std::strtoul(id.c_str(), nullptr, 10));
  const bool found = id.find_first_not_of("0123456789 ") == std::string::npos
                         ? call("nvmlDeviceGetHandleByIndex_v2", number, &device)
                         : call("nvmlDeviceGetHandleByUUID", id.c_str(), &device);
  return found ? device : nullptr;
}

void add_throttling(NvmlDevice device, std::vector<std::string>& reasons) {
  constexpr std::uint64_t kPowerCap = 0x4, kThermal = 0x20 | 0x40, kPowerBrake = 0x80;
  std::uint64_t bits = 0;
  if (!call("nvmlDeviceGetCurrentClocksThrottleReasons", device, &bits)) return;
  if ((bits & kPowerCap) != 0) reasons.emplace_back("its power limit");
  if ((bits & kThermal) != 0) reasons.emplace_back("heat");
  if ((bits & kPowerBrake) != 0) reasons.emplace_back("the power supply");
}

}  // namespace

void add_nvml_readings(int index, GpuReadings& readings) {
  NvmlDevice device = nvml() != nullptr ? device_of(index) : nullptr;
  if (device == nullptr) return;
  constexpr int kSmClock = 1, kCoreSensor = 0;
  unsigned value = 0;
  if (!readings.clock_hz && call("nvmlDeviceGetClockInfo", device, kSmClock, &value))
    readings.clock_hz = value * 1e6;
  if (!readings.max_clock_hz && call("nvmlDeviceGetMaxClockInfo", device, kSmClock, &value)) {
    readings.max_clock_hz = value * 1e6;
  }
  if (!readings.temperature_c && call("nvmlDeviceGetTemperature", device, kCoreSensor, &value)) {
    readings.temperature_c = value;
  }
  struct {
    unsigned gpu, memory;
  } percent{};
  if (!readings.load && call("nvmlDeviceGetUtilizationRates", device, &percent))
    readings.load = percent.gpu / 100.;
  struct {
    std::int64_t total, free, used;
  } memory{};
  if (!readings.memory_total && call("nvmlDeviceGetMemoryInfo", device, &memory)) {
    readings.memory_total = memory.total;
    readings.memory_used = memory.used;
  }
  add_throttling(device, readings.throttling);
}

}  // namespace saccade::hal
