#include "pipelines/sources/common/routes.h"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <sstream>

#include "base/files.h"
#include "base/log.h"
#include "base/system_files.h"
#include "pipelines/sources/common/jetson.h"
#include "saccade/error.h"

namespace saccade::sources {
namespace {

/// Empty where there is no cache folder.
std::string verdicts_path() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return std::string(cache) + "/saccade/routes.txt";
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::string(home) + "/.cache/saccade/routes.txt" : "";
}

/// One line, which changes when saccade, JetPack or the driver is upgraded.
std::string system_fingerprint() {
  struct stat program {};
  stat("/proc/self/exe", &program);
  const std::string versions =
      hal::read_system_file("/etc/nv_tegra_release") + hal::read_system_file("/proc/driver/nvidia/version");
  return fmt::format("{} {} {:x}", program.st_size, program.st_mtime, std::hash<std::string>()(versions));
}

/// The file has the fingerprint, and then a line for each route: its name, and "passed" or "failed".
struct Verdicts {
  Verdicts() {
    std::istringstream lines(hal::read_system_file(path));
    std::string first;
    if (!std::getline(lines, first) || first != fingerprint) return;
    for (std::string name, result; lines >> name >> result;) works[name] = result == "passed";
  }

  void save() const try {
    std::string text = fingerprint + "\n";
    for (const auto& [name, passed] : works) text += name + (passed ? " passed\n" : " failed\n");
    std::error_code ignored;  // `write_file` says why
    std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
    if (!path.empty()) write_file(path, text);
  } catch (const Error& error) {
    log::warn("what was found of the camera routes will not be remembered: {}", error.what());
  }

  const std::string path = verdicts_path(), fingerprint = system_fingerprint();
  std::mutex mutex;
  std::map<std::string, bool> works;
  std::set<std::string> logged;
};

/// Never destroyed, like `route_vetting`: a camera's thread may outlive `main`.
Verdicts& verdicts() {
  static auto& loaded = *new Verdicts;
  return loaded;
}

RouteVetting& route_vetting() {
  static auto& vetting = *new RouteVetting;
  return vetting;
}

bool has_failed(Origin origin, Route route) {
  if (route_works(origin, route).value_or(true)) return false;
  Verdicts& all = verdicts();
  const std::string name = route_name(origin, route);
  const std::lock_guard<std::mutex> lock(all.mutex);
  if (all.logged.insert(name).second)
    log::warn(
        "the route {} has failed on this machine, so it is not used; `saccade doctor --report FILE` "
        "tries it again",
        name);
  return true;
}

bool is_ruled_out(Origin origin, Route route) {
  if (has_failed(origin, route)) return true;
  // NVIDIA's JPEG library has the system libjpeg's names and other structures, and can take the process down.
  if (origin == Origin::mjpeg) return is_jetson() && !route_works(origin, route).has_value();
  // A sensor's picture cannot be checked, but it is imported as the decoder's is.
  return origin == Origin::csi && route_works(Origin::h264, Route::copy).value_or(false) &&
         has_failed(Origin::h264, route);
}

}  // namespace

std::vector<Route> routes_of(Origin origin) {
  if (origin == Origin::csi || origin == Origin::v4l2) return {Route::in_place, Route::copy};
  return {Route::in_place, Route::copy, Route::software};
}

std::string route_name(Origin origin, Route route) {
  const char* const origins[] = {"h264", "mjpeg", "csi", "v4l2"};
  const char* const routes[] = {"in-place", "copy", "software"};
  return fmt::format("{}-{}", origins[static_cast<int>(origin)], routes[static_cast<int>(route)]);
}

Route first_route(int gpu) {
  const char* variable = std::getenv("SACCADE_DECODE");
  const std::string forced = variable != nullptr ? variable : "";
  if (forced.empty()) return gpu < 0 ? Route::copy : Route::in_place;
  if (forced == "copy") return Route::copy;
  if (forced == "software") return Route::software;
  throw InputError(fmt::format("SACCADE_DECODE is '{}', but should be copy or software", forced));
}

std::optional<bool> route_works(Origin origin, Route route) {
  Verdicts& all = verdicts();
  const std::lock_guard<std::mutex> lock(all.mutex);
  const auto found = all.works.find(route_name(origin, route));
  return found == all.works.end() ? std::nullopt : std::optional(found->second);
}

void record_route(Origin origin, Route route, bool works) {
  Verdicts& all = verdicts();
  const std::lock_guard<std::mutex> lock(all.mutex);
  all.works[route_name(origin, route)] = works;
  all.save();
}

Route usable_route(Origin origin, Route route) {
  const Route last = routes_of(origin).back();
  while (route < last && is_ruled_out(origin, route)) route = static_cast<Route>(static_cast<int>(route) + 1);
  return route;
}

void set_route_vetting(RouteVetting vetting) { route_vetting() = std::move(vetting); }

void vet_routes(const CameraSettings& settings, int gpu) {
  if (route_vetting()) route_vetting()(settings, gpu);
}

}  // namespace saccade::sources
