// One GStreamer pipeline, from its start to its end or its first error.
#pragma once

#include "pipelines/sources/gst/chain.h"
#include "pipelines/sources/gst/demuxing.h"
#include "pipelines/sources/gst/packet_tap.h"
#include "pipelines/sources/gst/source_element.h"

namespace saccade::gst {

class Session {
 public:
  /// What `read` throws, before the first frame, when a plainer route may work.
  struct TryRoute {
    Route route;
    std::string cause;
  };

  Session(const sources::CameraSettings& settings, const sources::SourceOptions& options, Route route);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// As Source's.
  std::optional<sources::Capture> read();
  bool ended() const { return ended_; }
  bool rewind();
  const sources::SourceInfo& info() const { return info_; }

 private:
  struct Failure {
    std::string cause;
    bool upstream = false;  ///< The file or the network failed, which no other route would mend.
  };

  void start();
  // On streaming threads.
  void link(GstPad* pad, const GstCaps* caps);
  void add_chain(const GstCaps* caps);
  void hear(GstMessage* message);
  void report(Failure failure);
  // On the reader's.
  void check();
  [[noreturn]] void fail(const Failure& failure);
  sources::Capture capture(Ref<GstSample> sample);
  void describe(const GstCaps* caps);
  void place_in_time(GstSample* sample, sources::Capture& capture);

  const sources::CameraSettings settings_;
  const sources::SourceOptions options_;
  const ChainRequest request_;
  const Head head_;
  const Ref<GstElement> sink_;
  StreamClock clock_;
  PacketTap tap_;
  Demuxing demuxing_;
  /// Held by each frame whose memory the pipeline frees when it stops.
  const std::shared_ptr<const void> token_ = std::make_shared<int>();

  std::mutex chain_mutex_;
  Chain chain_;  ///< It does not change once there has been a frame.
  std::string codec_;
  bool closing_ = false;

  std::mutex failure_mutex_;
  std::optional<Failure> failure_;
  std::atomic<int> damaged_{0};  ///< Pictures that the decoder has complained of since the last good one.
  std::atomic<std::int64_t> signs_of_life_{0};

  sources::SourceInfo info_;
  std::int64_t frames_ = 0;
  std::int64_t empty_reads_ = 0;  ///< In a row.
  std::optional<double> previous_ms_;
  double shift_ms_ = 0;  ///< Added to a file's times, once they have run backwards.
  bool warned_ = false;
  bool ended_ = false;
};

}  // namespace saccade::gst
