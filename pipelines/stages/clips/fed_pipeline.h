// A GStreamer pipeline that takes its buffers from us.
#pragma once

#include <gst/app/gstappsrc.h>

#include <memory>
#include <string>

#include "pipelines/sources/gst/support.h"

namespace saccade::clips {

/// A buffer that views `data`, and holds `owner` for as long as it lives.
GstBuffer* wrap(const void* data, std::size_t size, std::shared_ptr<const void> owner);

GstClockTime nanoseconds(double ms);

/// Each method throws Error once an element has failed.
class FedPipeline {
 public:
  /// `description` is what follows the source, as gst-launch takes it.
  FedPipeline(const std::string& caps, const std::string& description);
  FedPipeline(const FedPipeline&) = delete;
  FedPipeline& operator=(const FedPipeline&) = delete;
  ~FedPipeline();

  gst::Ref<GstElement> element(const char* name) const;

  /// Takes over `buffer`, and does not wait.
  void push(GstBuffer* buffer);
  /// The buffers not yet taken, in bytes.
  std::size_t backlog();
  void wait_for_backlog(std::size_t bytes);
  /// Ends the stream, and waits a few seconds at most for it to pass through.
  void drain();

 private:
  bool listen(GstClockTime timeout);
  GstAppSrc* source() const { return GST_APP_SRC(source_.get()); }

  const gst::Ref<GstElement> pipeline_, source_;
  const gst::Ref<GstBus> bus_;
};

}  // namespace saccade::clips
