#include "pipelines/sources/gst/rtsp.h"

#include <gst/rtsp/gstrtspmessage.h>

#include <algorithm>

#include "base/url.h"
#include "pipelines/sources/gst/rtsp_login.h"

namespace saccade::gst {
namespace {

/// Only a packet that is missing is waited for so long.
constexpr guint kJitterMs = 200;
constexpr GstClockTime kMaxReordering = GST_SECOND;
/// rtspsrc does not tell the session's timeout. Cameras have 60 s or so, and some 10 s.
constexpr std::chrono::seconds kKeepAliveInterval{3};

/// Audio and metadata are never set up, so they cost no bandwidth and cannot hold up the video.
gboolean select_stream(GstElement*, guint, GstCaps* caps, gpointer) {
  return g_strcmp0(gst_structure_get_string(gst_caps_get_structure(caps, 0), "media"), "video") == 0;
}

struct Reordering {
  GstClockTime latest = 0;
  GstClockTime deepest = 0;
};

/// A jitter buffer follows the camera's clock by when packets arrive, and starts afresh at one that is later
/// than its latency. A B-frame is late by design, by up to twice the distance to the picture sent ahead of
/// it.
GstPadProbeReturn allow_for_b_frames(GstPad* pad, GstPadProbeInfo* info, gpointer state) {
  auto& seen = *static_cast<Reordering*>(state);
  const GstClockTime time = GST_BUFFER_PTS(GST_PAD_PROBE_INFO_BUFFER(info));
  if (!GST_CLOCK_TIME_IS_VALID(time)) return GST_PAD_PROBE_OK;
  seen.latest = std::max(seen.latest, time);
  const GstClockTime depth = std::min(seen.latest - time, kMaxReordering);
  if (depth <= seen.deepest) return GST_PAD_PROBE_OK;
  seen.deepest = depth;
  g_object_set(GST_PAD_PARENT(pad), "latency", kJitterMs + static_cast<guint>(2 * depth / GST_MSECOND),
               nullptr);
  return GST_PAD_PROBE_OK;
}

void on_jitter_buffer(GstElement*, GstElement* buffer, guint, guint, gpointer) {
  const Ref<GstPad> pad(gst_element_get_static_pad(buffer, "src"));
  gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, allow_for_b_frames, new Reordering,
                    [](gpointer state) { delete static_cast<Reordering*>(state); });
}

void on_manager(GstElement*, GstElement* manager, gpointer) {
  if (g_signal_lookup("new-jitterbuffer", G_OBJECT_TYPE(manager)) != 0)
    g_signal_connect(manager, "new-jitterbuffer", G_CALLBACK(on_jitter_buffer), nullptr);
}

/// rtspsrc insists on a parameter to ask for, and a keep-alive has none.
gboolean empty_keep_alive(GstElement*, GstRTSPMessage* message, gpointer) {
  if (message->type == GST_RTSP_MESSAGE_REQUEST &&
      message->type_data.request.method == GST_RTSP_GET_PARAMETER) {
    gst_rtsp_message_remove_header(message, GST_RTSP_HDR_CONTENT_TYPE, -1);
    gst_rtsp_message_take_body(message, nullptr, 0);
  }
  return TRUE;
}

}  // namespace

void tune_rtsp(GstElement* source, const sources::CameraSettings& settings) {
  const std::string scheme = scheme_of(settings.uri);
  if (scheme == "rtsp" || scheme == "rtsps")
    try_set(source, "protocols", settings.transport == sources::Transport::tcp ? "tcp" : "udp");
  try_set(source, "latency", std::to_string(kJitterMs));
  try_set(source, "udp-reconnect", "false");
  g_signal_connect(source, "select-stream", G_CALLBACK(select_stream), nullptr);
  g_signal_connect(source, "before-send", G_CALLBACK(empty_keep_alive), nullptr);
  manage_login(source);
  g_signal_connect(source, "new-manager", G_CALLBACK(on_manager), nullptr);
}

KeepAlive::KeepAlive(GstElement* source, const sources::CameraSettings& settings)
    : over_tcp_(settings.transport == sources::Transport::tcp) {
  if (source != nullptr && g_signal_lookup("get-parameter", G_OBJECT_TYPE(source)) != 0) source_ = source;
}

void KeepAlive::poll() {
  const auto now = std::chrono::steady_clock::now();
  if (source_ == nullptr || now - last_ < kKeepAliveInterval) return;
  last_ = now;
  gboolean sends_its_own = FALSE;
  g_object_get(source_, "do-rtsp-keep-alive", &sends_its_own, nullptr);
  if (sends_its_own != FALSE && !over_tcp_) return;
  GstPromise* answer = gst_promise_new();
  gboolean queued = FALSE;
  g_signal_emit_by_name(source_, "get-parameter", "position", "text/parameters", answer, &queued);
  gst_promise_interrupt(answer);  // Nobody will read it.
  gst_promise_unref(answer);
}

}  // namespace saccade::gst
