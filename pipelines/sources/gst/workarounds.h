// Where GStreamer's own elements read a sound file wrongly.
#pragma once

#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

/// For each element that a decodebin adds. It leaves most alone.
void correct_demuxer(GstElement* element);

/// Makes an H.264 or H.265 parser give the stream's own range. It would pass on the container's, and qtdemux
/// misreads that.
void prefer_stream_range(GstElement* parser);

/// The media type of the first video in these bytes of an MPEG program stream: "video/x-h264", "video/x-h265"
/// or "video/mpeg"; null if there is none. mpegpsdemux takes any for MPEG-2, unless the stream has a map.
const char* program_stream_codec(GstBuffer* bytes);

/// Puts `caps` in place of those of the event in a probe.
void replace_caps(GstPadProbeInfo* info, GstCaps* caps);

}  // namespace saccade::gst
