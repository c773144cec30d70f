#include "pipelines/sources/common/source.h"

#include <fmt/core.h>

#include "pipelines/sources/common/uri.h"
#include "pipelines/sources/gst/entry.h"
#include "pipelines/sources/playlist.h"
#include "pipelines/sources/v4l2/camera.h"
#include "saccade/error.h"

namespace saccade::sources {

std::unique_ptr<Source> open_source(const CameraSettings& settings, const SourceOptions& options) {
  switch (kind_of(settings)) {
    case SourceKind::files: return open_playlist(settings, options);
    case SourceKind::v4l2: return v4l2::open_camera(settings, options);
    default: return gst::open_stream(settings, options);
  }
}

bool expect_live(const CameraSettings& settings) {
  const SourceKind kind = kind_of(settings);
  return kind == SourceKind::gstreamer ? gst::is_live(settings.gstreamer) : kind != SourceKind::files;
}

const char* host_route(int gpu) {
  return gpu < 0 ? "host memory, read in place" : "host memory, copied once to the GPU through pinned memory";
}

void check_source(const CameraSettings& settings) {
  first_route(-1);
  if (settings.rotate < 0 || settings.rotate > 270 || settings.rotate % 90 != 0)
    throw InputError(fmt::format("rotate must be 0, 90, 180 or 270, not {}", settings.rotate));
  switch (kind_of(settings)) {
    case SourceKind::files: check_playlist(settings); break;
    case SourceKind::v4l2: v4l2::check_format(settings.format); break;
    default: gst::check_stream(settings);
  }
  if (settings.record_uri.empty()) return;
  CameraSettings recorded;
  recorded.uri = settings.record_uri;
  check_source(recorded);
}

}  // namespace saccade::sources
