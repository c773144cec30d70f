// The first half of a source's pipeline: from the file or the wire to a stream of video.
#pragma once

#include "pipelines/sources/common/settings.h"
#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

struct Head {
  Ref<GstElement> pipeline;
  /// A decodebin, in which the pipeline ends. It has yet to be told to stop short of decoding.
  Ref<GstElement> demuxer;
  GstElement* source = nullptr;  ///< In the pipeline; null where the user gave the elements.
};

/// `any_rate` lets a CSI sensor run at whatever rate its mode for that size has, up to 30 frames a second.
Head make_head(const sources::CameraSettings& settings, bool any_rate = false);

}  // namespace saccade::gst
