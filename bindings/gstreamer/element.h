// The element `saccadedetect`. docs/gstreamer.md describes it.
#pragma once

#include <gst/gst.h>

namespace saccade::element {

GType detect_type();

}  // namespace saccade::element
