#include "pipelines/sources/common/settings.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/url.h"

namespace saccade::sources {
namespace {

auto fields(const CameraSettings& s) {
  return std::tie(s.name, s.uri, s.gstreamer, s.files, s.username, s.password, s.ca_file, s.model, s.fps,
                  s.priority, s.transport, s.width, s.height, s.format, s.rotate, s.packets, s.record_uri,
                  s.repeat, s.frame_limit, s.awaited);
}

/// By its name, since it may be unplugged, or else by what the name leads to.
bool is_camera_node(const std::string& path) {
  constexpr unsigned kVideoMajor = 81;
  if (path.rfind("/dev/video", 0) == 0 || path.rfind("/dev/v4l/", 0) == 0) return true;
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode) && major(status.st_rdev) == kVideoMajor;
}

}  // namespace

bool operator==(const CameraSettings& a, const CameraSettings& b) { return fields(a) == fields(b); }

int sensor_rate(const CameraSettings& settings) {
  return static_cast<int>(std::clamp(std::ceil(settings.fps), 30.0, 1000.0));
}

bool changes_in_place(const CameraSettings& from, CameraSettings to) {
  if (kind_of(from) == SourceKind::csi && sensor_rate(from) != sensor_rate(to)) return false;
  to.fps = from.fps;
  to.priority = from.priority;
  return from == to;
}

std::string with_name(const std::string& name, const std::string& cause) {
  const bool is_path = name.find('/') != std::string::npos;
  const bool named = is_path ? cause.find(name) != std::string::npos : cause.rfind(name + ": ", 0) == 0;
  return named ? cause : name + ": " + cause;
}

SourceKind kind_of(const CameraSettings& settings) {
  if (!settings.gstreamer.empty()) return SourceKind::gstreamer;
  const std::string scheme = scheme_of(settings.uri);
  if (scheme == "v4l2" || (scheme.empty() && is_camera_node(settings.uri))) return SourceKind::v4l2;
  if (scheme == "csi") return SourceKind::csi;
  return scheme.empty() || scheme == "file" ? SourceKind::files : SourceKind::network;
}

}  // namespace saccade::sources
