// For a build without GStreamer.
#include "pipelines/drawing/video_writer.h"
#include "saccade/error.h"

namespace saccade::drawing {

std::unique_ptr<VideoWriter> open_video_writer(const std::string& path) {
  throw InputError(path + ": video needs GStreamer, and this saccade was built without it");
}

}  // namespace saccade::drawing
