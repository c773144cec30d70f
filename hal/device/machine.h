// What a machine says of itself and of its GPU's state. Everything here reads, and nothing sets.
//
// `root` is "" for this machine, or the folder of a recorded tree. Nothing throws, and nothing starts CUDA.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace saccade::hal {

/// What the machine does not report is empty.
struct GpuReadings {
  std::optional<double> clock_hz, min_clock_hz, max_clock_hz;
  std::optional<double> temperature_c;
  std::optional<double> load;                             ///< 0 to 1.
  std::optional<std::int64_t> memory_used, memory_total;  ///< On a Jetson, of the memory shared with the CPU.
  std::vector<std::string> throttling;                    ///< What is holding the clocks down now, in words.
};

/// From sysfs on a Jetson, and from NVML for the rest. It is cheap, and any thread may call it.
GpuReadings read_gpu(int index, const std::string& root = "");

struct PowerMode {
  int id = 0;
  std::string name;
};

struct Machine {
  std::string board;    ///< From the device tree, or else the firmware.
  std::string system;   ///< The distribution.
  std::string l4t;      ///< As "36.4.3"; empty unless it is a Jetson.
  std::string jetpack;  ///< The major release, as "6".
  std::string driver;   ///< The version of NVIDIA's kernel driver, where it tells one.
  int cores_online = 0, cores_present = 0;
  std::optional<std::int64_t> memory_total, memory_available;
  std::optional<PowerMode> power_mode;
  std::optional<PowerMode> fastest_mode;  ///< The board's MAXN mode, if it has one.
  std::int64_t over_current_events = 0;   ///< Since it was started.
};

Machine read_machine(const std::string& root = "");

}  // namespace saccade::hal
