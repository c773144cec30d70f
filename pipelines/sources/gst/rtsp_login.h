// Logging in to an RTSP camera.
#pragma once

#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

/// Once, before any rtspsrc is made, since that is when it looks for its extensions.
void register_rtsp_login();

/// `source`, an rtspsrc, then tries a wrong password only once, and can answer the digests of RFC 7616.
void manage_login(GstElement* source);

}  // namespace saccade::gst
