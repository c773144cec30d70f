// Encodes pictures into a video file.
#pragma once

#include <memory>
#include <string>

#include "runtime/image/image.h"

namespace saccade::drawing {

/// The file appears, whole, at `finish`. Without that, nothing is left and an older file is untouched.
class VideoWriter {
 public:
  virtual ~VideoWriter() = default;

  /// Every picture has the first one's size, with even sides.
  virtual void write(Image picture, double pts_ms) = 0;
  virtual void finish() = 0;
};

/// H.264, or Motion JPEG where there is no encoder for that. Throws InputError unless the extension is .mp4,
/// .mov, .mkv or .avi.
std::unique_ptr<VideoWriter> open_video_writer(const std::string& path);

}  // namespace saccade::drawing
