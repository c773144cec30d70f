// USB and other V4L2 cameras, on the kernel's own interface.
#pragma once

#include "pipelines/sources/common/source.h"

namespace saccade::v4l2 {

/// Throws InputError unless `format` is empty or one of those in CameraSettings.
void check_format(const std::string& format);

/// Raw formats are read from the driver's buffers. Compressed ones go to GStreamer, for its decoders.
std::unique_ptr<sources::Source> open_camera(const sources::CameraSettings& settings,
                                             const sources::SourceOptions& options);

}  // namespace saccade::v4l2
