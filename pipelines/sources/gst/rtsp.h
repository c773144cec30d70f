// How rtspsrc is set up for a camera.
#pragma once

#include "pipelines/sources/common/settings.h"
#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

void tune_rtsp(GstElement* source, const sources::CameraSettings& settings);

}  // namespace saccade::gst
