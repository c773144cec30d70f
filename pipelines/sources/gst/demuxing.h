// Has a decodebin take a container or a network stream apart, and stop short of decoding.
#pragma once

#include <atomic>
#include <functional>

#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

class Demuxing {
 public:
  /// Both are called on streaming threads, which this object must outlive.
  struct Events {
    std::function<void(GstPad*, const GstCaps*)> on_video;
    std::function<void()> on_no_video;
  };

  Demuxing(GstElement* decodebin, Events events);
  Demuxing(const Demuxing&) = delete;
  Demuxing& operator=(const Demuxing&) = delete;

  /// Whether it is MJPEG over HTTP, or the like. Such pictures are stamped as they arrive.
  bool multipart() const { return multipart_; }
  /// Whether a seek to the start is sure to give every frame again.
  bool indexed() const { return indexed_; }
  /// Clockwise, from the video's tag.
  int rotation() const { return rotation_; }
  /// Whether a demuxer has stopped without finding a stream. decodebin loses the error of one that fails at
  /// once.
  bool gave_up() const;

 private:
  static gboolean on_caps(GstElement*, GstPad*, GstCaps* caps, gpointer self);
  static void on_pad(GstElement*, GstPad* pad, gpointer self);
  static void on_last_pad(GstElement*, gpointer self);
  static GstPadProbeReturn on_data(GstPad*, GstPadProbeInfo* info, gpointer self);
  static void on_element(GstElement*, GstElement* element, gpointer self);
  static GstPadProbeReturn on_program_stream(GstPad*, GstPadProbeInfo* info, gpointer self);
  static GstPadProbeReturn on_query(GstPad*, GstPadProbeInfo* info, gpointer self);
  void read_tags(GstEvent* event);
  /// What a stream that is said to have these caps really holds; null where they are right.
  Ref<GstCaps> true_caps(const GstCaps* caps) const;

  GstElement* const decodebin_;
  const Events events_;
  const gint64 start_us_ = g_get_monotonic_time();
  std::atomic<bool> multipart_{false};
  std::atomic<bool> indexed_{false};
  std::atomic<bool> has_video_{false};
  std::atomic<int> rotation_{0};
  std::atomic<const char*> program_stream_codec_{nullptr};
};

}  // namespace saccade::gst
