#include "hal/device/machine.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

#include "base/system_files.h"
#include "hal/device/nvml.h"

namespace saccade::hal {
namespace {

std::optional<std::int64_t> integer_in(const std::string& text) {
  char* end = nullptr;
  const std::int64_t value = std::strtoll(text.c_str(), &end, 10);
  return end == text.c_str() ? std::nullopt : std::optional(value);
}

std::optional<double> reading(const std::string& path, double unit = 1) {
  const auto value = integer_in(read_system_file(path));
  return value ? std::optional(static_cast<double>(*value) * unit) : std::nullopt;
}

/// What follows `key` in `text`, up to one of `ends`; empty when `key` is not there.
std::string after(const std::string& text, const std::string& key, const char* ends = "\n") {
  const std::size_t found = text.find(key);
  if (found == std::string::npos) return "";
  const std::size_t start = found + key.size();
  return text.substr(start, text.find_first_of(ends, start) - start);
}

bool begins(const std::string& text, const char* start) { return text.rfind(start, 0) == 0; }

std::optional<std::int64_t> memory(const std::string& root, const char* key) {
  const auto kilobytes = integer_in(after(read_system_file(root + "/proc/meminfo"), key));
  return kilobytes ? std::optional(*kilobytes * 1024) : std::nullopt;
}

/// The GPU's folder among the clocked devices, whose name differs on every board and release.
std::string integrated_gpu(const std::string& root) {
  for (const std::string& folder : matching_paths(root + "/sys/class/devfreq/*")) {
    const std::string node = read_system_file(folder + "/device/of_node/name");
    const std::string name = folder.substr(folder.rfind('/') + 1);
    if (node == "gpu" || node == "gp10b" || node == "gv11b" || node == "ga10b" || begins(name, "gpu-gpc"))
      return folder;
  }
  return "";
}

/// An idle Orin powers its GPU's sensor down, and it then reads -256 or fails: the junction's stands in.
std::optional<double> temperature(const std::string& root) {
  std::optional<double> junction;
  for (const std::string& zone : matching_paths(root + "/sys/class/thermal/thermal_zone*")) {
    const std::string type = read_system_file(zone + "/type");
    const bool is_gpu = begins(type, "GPU-therm") || begins(type, "gpu-therm");
    const auto degrees = is_gpu || begins(type, "tj") ? reading(zone + "/temp", 1e-3) : std::nullopt;
    if (!degrees || *degrees < -100) continue;
    if (is_gpu) return degrees;
    junction = degrees;
  }
  return junction;
}

/// Whether the kernel is cooling the board by lowering a clock. Fans are cooling devices too.
bool is_slowed_by_heat(const std::string& root) {
  const std::vector<std::string> devices = matching_paths(root + "/sys/class/thermal/cooling_device*");
  return std::any_of(devices.begin(), devices.end(), [](const std::string& device) {
    const std::string type = read_system_file(device + "/type");
    const bool lowers_clock =
        type.find("freq") != std::string::npos || type.find("balanced") != std::string::npos;
    return lowers_clock && reading(device + "/cur_state") > 0;
  });
}

/// Counts a list such as "0-3,6".
int count_cores(const std::string& path) {
  std::istringstream list(read_system_file(path));
  int count = 0;
  for (std::string range; std::getline(list, range, ',');) {
    const std::int64_t first = integer_in(range).value_or(0);
    count += static_cast<int>(integer_in(after(range, "-")).value_or(first) - first + 1);
  }
  return count;
}

void read_release(const std::string& root, Machine& machine) {
  const std::string text = read_system_file(root + "/etc/nv_tegra_release");
  const auto major = integer_in(after(text, "# R"));
  if (!major) return;
  machine.l4t = std::to_string(*major) + "." + after(text, "REVISION: ", ",\n");
  static const std::map<std::int64_t, const char*> kJetPacks{{32, "4"}, {34, "5"}, {35, "5"},
                                                             {36, "6"}, {38, "7"}, {39, "7"}};
  if (kJetPacks.count(*major) != 0) machine.jetpack = kJetPacks.at(*major);
}

void read_power_modes(const std::string& root, Machine& machine) {
  const auto current = integer_in(after(read_system_file(root + "/var/lib/nvpmodel/status"), "pmode:"));
  if (current) machine.power_mode = PowerMode{static_cast<int>(*current)};
  std::istringstream lines(read_system_file(root + "/etc/nvpmodel.conf"));
  for (std::string line; std::getline(lines, line);) {
    const auto id = begins(line, "< POWER_MODEL") ? integer_in(after(line, "ID=")) : std::nullopt;
    if (!id) continue;
    const PowerMode mode{static_cast<int>(*id), after(line, "NAME=", " >")};
    if (id == current) machine.power_mode = mode;
    if (mode.name == "MAXN_SUPER" || (mode.name == "MAXN" && !machine.fastest_mode))
      machine.fastest_mode = mode;
  }
}

/// The first word of the driver's banner that looks like 550.54.15.
std::string driver_version(const std::string& root) {
  std::istringstream words(after(read_system_file(root + "/proc/driver/nvidia/version"), "NVRM version:"));
  for (std::string word; words >> word;) {
    if (word.find('.') != std::string::npos && word.find_first_not_of("0123456789.") == std::string::npos)
      return word;
  }
  return "";
}

}  // namespace

GpuReadings read_gpu(int index, const std::string& root) {
  GpuReadings readings;
  if (const std::string gpu = index == 0 ? integrated_gpu(root) : ""; !gpu.empty()) {
    readings.clock_hz = reading(gpu + "/cur_freq");
    readings.min_clock_hz = reading(gpu + "/min_freq");
    readings.max_clock_hz = reading(gpu + "/max_freq");
    readings.load = reading(gpu + "/device/load", 1e-3);
    readings.temperature_c = temperature(root);
    readings.memory_total = memory(root, "MemTotal:");
    const auto available = memory(root, "MemAvailable:");
    if (readings.memory_total && available) readings.memory_used = *readings.memory_total - *available;
    if (is_slowed_by_heat(root)) readings.throttling.emplace_back("heat");
  }
  if (root.empty() && !readings.load) add_nvml_readings(index, readings);
  return readings;
}

Machine read_machine(const std::string& root) {
  Machine machine;
  machine.board = read_system_file(root + "/proc/device-tree/model");
  if (machine.board.empty()) machine.board = read_system_file(root + "/sys/class/dmi/id/product_name");
  machine.system = after(read_system_file(root + "/etc/os-release"), "PRETTY_NAME=\"", "\"\n");
  read_release(root, machine);
  machine.driver = driver_version(root);
  machine.cores_online = count_cores(root + "/sys/devices/system/cpu/online");
  machine.cores_present = count_cores(root + "/sys/devices/system/cpu/present");
  machine.memory_total = memory(root, "MemTotal:");
  machine.memory_available = memory(root, "MemAvailable:");
  read_power_modes(root, machine);
  for (const std::string& counter : matching_paths(root + "/sys/class/hwmon/hwmon*/oc[0-9]_event_cnt")) {
    machine.over_current_events += integer_in(read_system_file(counter)).value_or(0);
  }
  return machine;
}

}  // namespace saccade::hal
