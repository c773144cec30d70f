// From GStreamer 1.16 an appsink holds on to the last buffer that was pulled, and JetPack 5's decoder waits
// for all its buffers when a stream's format changes. So the appsink queues only empty envelopes, and each
// buffer is taken out of its envelope as it is pulled.
#include "pipelines/sources/gst/frame_sink.h"

#include <gst/app/gstappsink.h>
#include <gst/video/video.h>

#include <condition_variable>

#include "pipelines/sources/common/source.h"

namespace saccade::gst {
namespace {

using Enclosure = std::shared_ptr<GstBuffer>;

GQuark enclosure_key() {
  static const GQuark key = g_quark_from_static_string("saccade-enclosed-buffer");
  return key;
}

}  // namespace

/// The NVMM buffers that have come in and not yet gone back.
struct FrameSink::Loans {
  void add(int change) {
    const std::lock_guard<std::mutex> lock(mutex);
    count += change;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  int count = 0;
  bool stopped = false;
};

FrameSink::FrameSink(std::function<void()> on_reclaim)
    : on_reclaim_(std::move(on_reclaim)),
      loans_(std::make_shared<Loans>()),
      element_(make_element("appsink")) {
  g_object_set(element(), "sync", FALSE, "async", FALSE, "enable-last-sample", FALSE, "max-buffers", 1U,
               nullptr);
  const Ref<GstPad> sink(gst_element_get_static_pad(element(), "sink"));
  const auto buffer_probe = [](GstPad* pad, GstPadProbeInfo* info, gpointer self) {
    return static_cast<FrameSink*>(self)->on_buffer(pad, info);
  };
  const auto query_probe = [](GstPad*, GstPadProbeInfo* info, gpointer self) {
    return static_cast<FrameSink*>(self)->on_query(GST_PAD_PROBE_INFO_QUERY(info));
  };
  gst_pad_add_probe(sink.get(), GST_PAD_PROBE_TYPE_BUFFER, buffer_probe, this, nullptr);
  gst_pad_add_probe(sink.get(), GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, query_probe, this, nullptr);
}

GstPadProbeReturn FrameSink::on_buffer(GstPad* pad, GstPadProbeInfo* info) {
  GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(info);
  const Ref<GstCaps> caps(gst_pad_get_current_caps(pad));
  const int lent = caps && has_feature(caps.get(), kNvmmFeature) ? 1 : 0;
  loans_->add(lent);
  auto* enclosure = new Enclosure(buffer, [loans = loans_, lent](GstBuffer* returned) {
    gst_buffer_unref(returned);
    loans->add(-lent);
  });
  GstBuffer* envelope = gst_buffer_new();
  gst_buffer_copy_into(envelope, buffer, GST_BUFFER_COPY_TIMESTAMPS, 0, static_cast<gsize>(-1));
  gst_mini_object_set_qdata(GST_MINI_OBJECT(envelope), enclosure_key(), enclosure,
                            [](gpointer unread) { delete static_cast<Enclosure*>(unread); });
  info->data = envelope;
  return GST_PAD_PROBE_OK;
}

GstPadProbeReturn FrameSink::on_query(GstQuery* query) {
  const bool allocation = GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION;
  if (!allocation && GST_QUERY_TYPE(query) != GST_QUERY_DRAIN) return GST_PAD_PROBE_OK;
  std::unique_lock<std::mutex> lock(loans_->mutex);
  loans_->changed.wait(lock, [&] { return loans_->count == 0 || loans_->stopped; });
  lock.unlock();
  on_reclaim_();
  // Any stride and offset can be read, which spares the decoder a copy of each frame.
  if (allocation) gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  return GST_PAD_PROBE_HANDLED;
}

std::optional<Sample> FrameSink::pull() {
  const Ref<GstSample> pulled(gst_app_sink_try_pull_sample(
      GST_APP_SINK(element()), std::chrono::nanoseconds(sources::kReadTimeout).count()));
  if (!pulled) return std::nullopt;
  GstBuffer* envelope = gst_sample_get_buffer(pulled.get());
  const std::unique_ptr<Enclosure> enclosure(
      static_cast<Enclosure*>(gst_mini_object_steal_qdata(GST_MINI_OBJECT(envelope), enclosure_key())));
  GstCaps* caps = gst_sample_get_caps(pulled.get());
  // The members of a buffer list, which only encoded streams come in, have no envelope.
  return Sample{
      enclosure ? *enclosure : Enclosure(gst_buffer_ref(envelope), Unref()),
      Ref<GstCaps>(caps != nullptr ? gst_caps_ref(caps) : gst_caps_new_empty_simple("unknown/unknown")),
      *gst_sample_get_segment(pulled.get())};
}

bool FrameSink::at_end() const { return gst_app_sink_is_eos(GST_APP_SINK(element())) != FALSE; }

void FrameSink::stop() {
  std::unique_lock<std::mutex> lock(loans_->mutex);
  loans_->stopped = true;
  loans_->changed.notify_all();
  lock.unlock();
  gst_element_set_locked_state(element(), TRUE);
  gst_element_set_state(element(), GST_STATE_NULL);
}

}  // namespace saccade::gst
