// Watches the encoded pictures on their way into the decoder.
#pragma once

#include "pipelines/sources/gst/stream_clock.h"

namespace saccade::gst {

class PacketTap {
 public:
  /// With an empty `on_packet` it only counts. It must outlive the pipeline's streaming.
  PacketTap(StreamClock& clock, std::function<void(const Packet&)> on_packet)
      : clock_(clock), on_packet_(std::move(on_packet)) {}

  void attach(GstElement* element);
  /// `on_packet` is not called after this returns.
  void mute();

  std::int64_t packets() const { return packets_; }
  std::int64_t keyframes() const { return keyframes_; }

 private:
  void see(GstPad* pad, GstBuffer* buffer);
  void stamp(GstPad* pad, GstBuffer* buffer, Packet& packet);

  StreamClock& clock_;
  std::mutex mutex_;  ///< For `on_packet_`.
  std::function<void(const Packet&)> on_packet_;
  std::atomic<std::int64_t> packets_{0};
  std::atomic<std::int64_t> keyframes_{0};
  Ref<GstCaps> caps_;
  std::shared_ptr<const std::string> caps_text_;
};

}  // namespace saccade::gst
