#include "pipelines/doctor/route_vetting.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/log.h"
#include "pipelines/core/stop.h"
#include "pipelines/doctor/child_process.h"
#include "pipelines/sources/common/jetson.h"

namespace saccade::doctor {
namespace {

constexpr std::chrono::seconds kRouteTime(45);

Check try_in_child(sources::Origin origin, sources::Route route, const std::string& camera, int gpu) {
  const std::string name = sources::route_name(origin, route);
  const std::string label = camera.empty() ? name : name + " " + camera;
  if (route == sources::Route::in_place && gpu < 0) return {label, Check::Result::skipped, "there is no GPU"};
  std::vector<std::string> arguments{"doctor", "--route", name, "--gpu", std::to_string(std::max(gpu, 0))};
  if (!camera.empty()) arguments.insert(arguments.end(), {"--camera", camera});
  ChildResult child;
  try {
    child = run_child(arguments, kRouteTime);
  } catch (const Error& error) {
    return {label, Check::Result::skipped, error.what()};
  }
  if (child.interrupted) return {label, Check::Result::skipped, "it was interrupted"};
  // A route that passes and then crashes or hangs on its way out has failed.
  for (const Check::Result result : {Check::Result::passed, Check::Result::skipped, Check::Result::failed}) {
    const std::string start = word_for(result) + std::string(": ");
    if (child.output.rfind(start, 0) == 0 && (child.failure.empty() || result == Check::Result::failed))
      return {label, result, child.output.substr(start.size())};
  }
  return {label, Check::Result::failed, child.failure};
}

Check vet_decoding(sources::Origin codec, sources::Route route, int gpu) {
  Check check = try_in_child(codec, route, "", gpu);
  if (check.result != Check::Result::skipped && route != sources::Route::software)
    sources::record_route(codec, route, check.result == Check::Result::passed);
  return check;
}

/// Records the verdict on reading in place. A camera that gives nothing by a copy either is absent or busy,
/// which says nothing of its routes. One camera that fails outweighs another that passes.
void judge_camera(sources::Origin origin, Check& in_place, Check& copy) {
  static auto& condemned = *new std::set<sources::Origin>;
  if (in_place.result == Check::Result::failed && copy.result == Check::Result::passed) {
    condemned.insert(origin);
    sources::record_route(origin, sources::Route::in_place, false);
  } else if (in_place.result == Check::Result::passed) {
    sources::record_route(origin, sources::Route::in_place, condemned.count(origin) == 0);
  } else if (copy.result == Check::Result::failed) {
    in_place.result = copy.result = Check::Result::skipped;
  }
}

void log_outcome(const Check& check) {
  if (check.result == Check::Result::failed)
    log::warn("route {} failed: {}", check.name, check.detail);
  else
    log::info("route {} {}: {}", check.name, word_for(check.result), check.detail);
}

}  // namespace

std::vector<Check> vet_all_routes(const Survey& survey, int gpu) {
  std::vector<Check> checks;
  for (const sources::Origin codec : {sources::Origin::h264, sources::Origin::mjpeg})
    for (const sources::Route route : sources::routes_of(codec))
      checks.push_back(vet_decoding(codec, route, gpu));
  const auto vet_camera = [&](sources::Origin origin, const std::string& uri) {
    Check in_place = try_in_child(origin, sources::Route::in_place, uri, gpu);
    Check copy = try_in_child(origin, sources::Route::copy, uri, gpu);
    judge_camera(origin, in_place, copy);
    checks.insert(checks.end(), {in_place, copy});
  };
  if (sources::is_jetson()) vet_camera(sources::Origin::csi, "csi://0");
  for (const Camera& camera : survey.cameras)
    if (!camera.modes.empty()) vet_camera(sources::Origin::v4l2, camera.path);
  return checks;
}

void vet_routes_for(const sources::CameraSettings& camera, int gpu) {
  using sources::Origin;
  using sources::Route;
  static auto& mutex = *new std::mutex;  // A camera's thread may outlive `main`.
  static auto& tried = *new std::set<std::string>;
  const std::lock_guard<std::mutex> lock(mutex);
  const auto needs_trial = [&](Origin origin, Route route) {
    return route >= sources::first_route(gpu) && !sources::route_works(origin, route).value_or(false) &&
           !stop_requested() && tried.insert(sources::route_name(origin, route)).second;
  };
  const sources::SourceKind kind = sources::kind_of(camera);
  for (const Origin codec : {Origin::h264, Origin::mjpeg}) {
    if (codec == Origin::mjpeg && kind == sources::SourceKind::csi) continue;
    for (const Route route : {Route::in_place, Route::copy}) {
      if (needs_trial(codec, route)) log_outcome(vet_decoding(codec, route, gpu));
      if (route >= sources::first_route(gpu) && sources::route_works(codec, route).value_or(false)) break;
    }
  }
  if (kind != sources::SourceKind::csi && kind != sources::SourceKind::v4l2) return;
  const Origin origin = kind == sources::SourceKind::csi ? Origin::csi : Origin::v4l2;
  if (!needs_trial(origin, Route::in_place)) return;
  Check in_place = try_in_child(origin, Route::in_place, camera.uri, gpu), copy;
  if (in_place.result == Check::Result::failed) copy = try_in_child(origin, Route::copy, camera.uri, gpu);
  judge_camera(origin, in_place, copy);
  log_outcome(in_place);
}

}  // namespace saccade::doctor
