#include "pipelines/stages/clips/fed_pipeline.h"

#include <algorithm>
#include <cmath>

#include "saccade/error.h"

namespace saccade::clips {

GstBuffer* wrap(const void* data, std::size_t size, std::shared_ptr<const void> owner) {
  using Owner = std::shared_ptr<const void>;
  return gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, const_cast<void*>(data), size, 0, size,
                                     new Owner(std::move(owner)),
                                     [](gpointer held) { delete static_cast<Owner*>(held); });
}

GstClockTime nanoseconds(double ms) { return std::llround(std::max(ms, 0.0) * 1e6); }

FedPipeline::FedPipeline(const std::string& caps, const std::string& description)
    : pipeline_(gst::parse("appsrc name=in format=time max-bytes=0 ! " + description)),
      source_(element("in")),
      bus_(gst_element_get_bus(pipeline_.get())) {
  gst_app_src_set_caps(source(), gst::Ref<GstCaps>(gst_caps_from_string(caps.c_str())).get());
  if (gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE) return;
  gst_element_set_state(pipeline_.get(), GST_STATE_NULL);
  throw Error("GStreamer cannot start " + description);
}

FedPipeline::~FedPipeline() { gst_element_set_state(pipeline_.get(), GST_STATE_NULL); }

gst::Ref<GstElement> FedPipeline::element(const char* name) const {
  return gst::Ref<GstElement>(gst_bin_get_by_name(GST_BIN(pipeline_.get()), name));
}

void FedPipeline::push(GstBuffer* buffer) {
  gst_app_src_push_buffer(source(), buffer);
  listen(0);
}

std::size_t FedPipeline::backlog() { return gst_app_src_get_current_level_bytes(source()); }

// The source's own blocking mode would wait for ever after an error.
void FedPipeline::wait_for_backlog(std::size_t bytes) {
  while (backlog() > bytes) listen(5 * GST_MSECOND);
}

void FedPipeline::drain() {
  wait_for_backlog(0);
  gst_app_src_end_of_stream(source());
  if (!listen(3 * GST_SECOND)) throw Error("GStreamer did not finish in time");
}

/// Returns whether the stream has ended.
bool FedPipeline::listen(GstClockTime timeout) {
  const auto types = static_cast<GstMessageType>(GST_MESSAGE_ERROR | GST_MESSAGE_EOS);
  const gst::Ref<GstMessage> message(gst_bus_timed_pop_filtered(bus_.get(), timeout, types));
  if (message && GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR)
    throw Error(gst::describe_error(message.get()));
  return message != nullptr;
}

}  // namespace saccade::clips
