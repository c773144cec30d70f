#include "pipelines/doctor/survey.h"

#include <fmt/core.h>

#include <map>
#include <tuple>

#include "base/log.h"
#include "base/system_files.h"
#include "hal/backends/host/thread_pool.h"
#include "pipelines/sources/v4l2/modes.h"
#include "saccade/error.h"

namespace saccade::doctor {
namespace {

std::vector<std::string> largest_modes(const v4l2::Device& device) {
  const auto rank = [](const v4l2::Mode& mode) {
    return std::tuple(std::int64_t{mode.width} * mode.height, mode.fps());
  };
  std::map<std::string, v4l2::Mode> largest;
  for (const v4l2::Mode& mode : v4l2::list_modes(device, {}, true)) {
    v4l2::Mode& best = largest[mode.format->name];
    if (rank(mode) > rank(best)) best = mode;
  }
  std::vector<std::string> modes;
  modes.reserve(largest.size());
  for (const auto& [format, mode] : largest) {
    const std::string rate = mode.fps() > 0 ? fmt::format(" at {:.4g} fps", mode.fps()) : "";
    modes.push_back(fmt::format("{} {}x{}{}", format, mode.width, mode.height, rate));
  }
  return modes;
}

std::vector<Camera> list_cameras(const std::string& root) {
  std::vector<Camera> cameras;
  for (const std::string& node : hal::matching_paths(root + "/dev/video[0-9]*")) {
    const std::string name = node.substr(node.rfind('/') + 1);
    Camera camera{"/dev/" + name,
                  hal::read_system_file(fmt::format("{}/sys/class/video4linux/{}/name", root, name))};
    try {
      camera.modes = largest_modes(v4l2::Device(node));
    } catch (const InputError& error) {  // a node for metadata, or for a codec
      log::debug("{}", error.what());
      continue;
    } catch (const Error& error) {
      camera.fault = error.what();
    }
    cameras.push_back(camera);
  }
  return cameras;
}

}  // namespace

Survey survey(const hal::GpuProbe& probe, int gpu, const std::string& root) {
  const bool usable = probe.problem == hal::GpuProblem::none;
  hal::BackendRequest request;
  request.gpu = usable ? gpu : 0;
  Survey result{hal::read_machine(root), probe, hal::read_gpu(gpu, root)};
  result.floating = hal::choose_backend(request, probe, hal::host::usable_cores());
  request.precision = hal::Precision::int8;
  result.quantised = hal::choose_backend(request, probe, hal::host::usable_cores());
  result.decoders = gst::list_decoders(usable ? gpu : -1);
  result.cameras = list_cameras(root);
  if (root.empty()) result.alternatives = hal::list_alternatives();
  return result;
}

}  // namespace saccade::doctor
