#include "pipelines/sources/gst/workarounds.h"

#include <gst/video/video.h>

#include <atomic>
#include <optional>

namespace saccade::gst {
namespace {

std::string bytes_of(GstBuffer* buffer) {
  std::string bytes(gst_buffer_get_size(buffer), '\0');
  gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
  return bytes;
}

using MovieDuration = std::atomic<gint64>;  ///< In nanoseconds; 0 unless it has been hidden.

/// qtdemux ends a track at a key frame whose time in the media is past the movie's duration. Where an edit
/// list cuts off the start, that comes early. So it is not told the duration.
GstPadProbeReturn hide_movie_duration(GstPad*, GstPadProbeInfo* info, gpointer hidden) {
  GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(info);
  if (gst_buffer_get_size(buffer) < 64 || gst_buffer_memcmp(buffer, 4, "moov", 4) != 0)
    return GST_PAD_PROBE_OK;
  const std::string movie = bytes_of(buffer);
  const std::size_t header = movie.find("mvhd");
  const bool edited = movie.find("elst") != std::string::npos,
             fragmented = movie.find("mvex") != std::string::npos;
  if (!edited || fragmented || header == std::string::npos || header + 36 > movie.size())
    return GST_PAD_PROBE_OK;
  const bool wide = movie[header + 4] == 1;  // Its version.
  const std::size_t at = header + (wide ? 28 : 20);
  const guint64 ticks = wide ? GST_READ_UINT64_BE(&movie[at]) : GST_READ_UINT32_BE(&movie[at]);
  const guint32 ticks_per_second = GST_READ_UINT32_BE(&movie[at - 4]);
  if (ticks_per_second == 0) return GST_PAD_PROBE_OK;
  *static_cast<MovieDuration*>(hidden) =
      static_cast<gint64>(gst_util_uint64_scale(ticks, GST_SECOND, ticks_per_second));
  buffer = gst_buffer_make_writable(buffer);
  gst_buffer_memset(buffer, at, 0, wide ? 8 : 4);
  info->data = buffer;
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn tell_movie_duration(GstPad*, GstPadProbeInfo* info, gpointer hidden) {
  GstQuery* query = GST_PAD_PROBE_INFO_QUERY(info);
  const gint64 duration = *static_cast<MovieDuration*>(hidden);
  if (GST_QUERY_TYPE(query) != GST_QUERY_DURATION || duration <= 0) return GST_PAD_PROBE_OK;
  GstFormat format = GST_FORMAT_UNDEFINED;
  gst_query_parse_duration(query, &format, nullptr);
  if (format != GST_FORMAT_TIME) return GST_PAD_PROBE_OK;
  gst_query_set_duration(query, GST_FORMAT_TIME, duration);
  return GST_PAD_PROBE_HANDLED;
}

void on_track(GstElement*, GstPad* pad, gpointer hidden) {
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_QUERY_UPSTREAM, tell_movie_duration, hidden, nullptr);
}

struct LastRead {
  guint64 offset = 0;
  int repeats = 0;
};

/// With FFmpeg 5, libav's demuxers take the end of a file for a short read, and ask again for ever. An error
/// ends them.
GstPadProbeReturn end_endless_reads(GstPad*, GstPadProbeInfo* info, gpointer state) {
  constexpr int kMaxRepeats = 100;
  LastRead& last = *static_cast<LastRead*>(state);
  last = {info->offset, info->offset == last.offset ? last.repeats + 1 : 0};
  if (last.repeats < kMaxRepeats) return GST_PAD_PROBE_PASS;
  GST_PAD_PROBE_INFO_FLOW_RETURN(info) = GST_FLOW_ERROR;
  return GST_PAD_PROBE_HANDLED;
}

/// A copy of the caps of a probe's event; null for any other event.
Ref<GstCaps> caps_in(GstPadProbeInfo* info) {
  GstEvent* event = GST_PAD_PROBE_INFO_EVENT(info);
  if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS) return nullptr;
  GstCaps* caps = nullptr;
  gst_event_parse_caps(event, &caps);
  return Ref<GstCaps>(gst_caps_copy(caps));
}

using Colorimetry = std::optional<GstVideoColorimetry>;

Colorimetry colorimetry_of(const GstCaps* caps) {
  const char* name = gst_structure_get_string(gst_caps_get_structure(caps, 0), "colorimetry");
  GstVideoColorimetry colorimetry{};
  if (name == nullptr || gst_video_colorimetry_from_string(&colorimetry, name) == FALSE) return std::nullopt;
  return colorimetry;
}

GstPadProbeReturn withhold_colorimetry(GstPad*, GstPadProbeInfo* info, gpointer container) {
  if (const Ref<GstCaps> caps = caps_in(info)) {
    *static_cast<Colorimetry*>(container) = colorimetry_of(caps.get());
    gst_structure_remove_field(gst_caps_get_structure(caps.get(), 0), "colorimetry");
    replace_caps(info, caps.get());
  }
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn restore_colorimetry(GstPad*, GstPadProbeInfo* info, gpointer container) {
  const Ref<GstCaps> caps = caps_in(info);
  if (!caps) return GST_PAD_PROBE_OK;
  Colorimetry merged = *static_cast<Colorimetry*>(container);
  if (!merged) return GST_PAD_PROBE_OK;
  const Colorimetry stream = colorimetry_of(caps.get());
  if (stream && stream->range != GST_VIDEO_COLOR_RANGE_UNKNOWN) merged->range = stream->range;
  if (const Ref<gchar> name{gst_video_colorimetry_to_string(&*merged)}) {
    gst_caps_set_simple(caps.get(), "colorimetry", G_TYPE_STRING, name.get(), nullptr);
    replace_caps(info, caps.get());
  }
  return GST_PAD_PROBE_OK;
}

}  // namespace

void correct_demuxer(GstElement* element) {
  const std::string type = G_OBJECT_TYPE_NAME(element);
  const Ref<GstPad> sink(gst_element_get_static_pad(element, "sink"));
  if (type == "GstQTDemux") {
    auto* hidden = new MovieDuration(0);
    g_object_set_data_full(G_OBJECT(element), "saccade-duration", hidden,
                           [](gpointer state) { delete static_cast<MovieDuration*>(state); });
    g_signal_connect(element, "pad-added", G_CALLBACK(on_track), hidden);
    gst_pad_add_probe(sink.get(), GstPadProbeType(GST_PAD_PROBE_TYPE_PULL | GST_PAD_PROBE_TYPE_BUFFER),
                      hide_movie_duration, hidden, nullptr);
  }
  if (type.rfind("avdemux_", 0) == 0)
    gst_pad_add_probe(sink.get(), GstPadProbeType(GST_PAD_PROBE_TYPE_PULL | GST_PAD_PROBE_TYPE_BLOCK),
                      end_endless_reads, new LastRead,
                      [](gpointer state) { delete static_cast<LastRead*>(state); });
}

void prefer_stream_range(GstElement* parser) {
  auto* container = new Colorimetry;
  g_object_set_data_full(G_OBJECT(parser), "saccade-colorimetry", container,
                         [](gpointer state) { delete static_cast<Colorimetry*>(state); });
  const Ref<GstPad> sink(gst_element_get_static_pad(parser, "sink")),
      source(gst_element_get_static_pad(parser, "src"));
  gst_pad_add_probe(sink.get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, withhold_colorimetry, container,
                    nullptr);
  gst_pad_add_probe(source.get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, restore_colorimetry, container,
                    nullptr);
}

const char* program_stream_codec(GstBuffer* bytes) {
  const std::string data = bytes_of(bytes), start_code("\0\0\1", 3);
  bool in_video = false;
  for (std::size_t at = data.find(start_code); at != std::string::npos && at + 3 < data.size();
       at = data.find(start_code, at + 3)) {
    const auto code = static_cast<unsigned char>(data[at + 3]);
    if (!in_video) {
      in_video = (code & 0xf0) == 0xe0;
      continue;
    }
    // A stream begins with a delimiter or a parameter set.
    if (code == 0x09 || (code & 0x9f) == 0x07) return "video/x-h264";
    return code == 0x46 || code == 0x40 ? "video/x-h265" : "video/mpeg";
  }
  return nullptr;
}

void replace_caps(GstPadProbeInfo* info, GstCaps* caps) {
  const Ref<GstEvent> old(GST_PAD_PROBE_INFO_EVENT(info));
  info->data = gst_event_new_caps(caps);
}

}  // namespace saccade::gst
