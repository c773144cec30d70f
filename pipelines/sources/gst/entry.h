// What the other sources call in GStreamer's. A build without GStreamer links absent.cpp instead.
#pragma once

#include "pipelines/sources/common/source.h"

namespace saccade::gst {

bool available();

/// These take one local video, a URI, a CSI camera or a pipeline of the user's own.
std::unique_ptr<sources::Source> open_stream(const sources::CameraSettings& settings,
                                             const sources::SourceOptions& options);
void check_stream(const sources::CameraSettings& settings);

/// Whether a pipeline has a source that is live or reads the network.
bool is_live(const std::string& description);

}  // namespace saccade::gst
