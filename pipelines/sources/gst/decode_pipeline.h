// One GStreamer pipeline, from its start to its end or its first error.
#pragma once

#include <future>

#include "pipelines/sources/gst/chain.h"
#include "pipelines/sources/gst/demuxing.h"
#include "pipelines/sources/gst/packet_tap.h"
#include "pipelines/sources/gst/rtsp.h"
#include "pipelines/sources/gst/sample_import.h"
#include "pipelines/sources/gst/source_element.h"

namespace saccade::gst {

/// Its reader shares it with the NVMM frames that it has given, whose memory is freed when it stops. When the
/// last of them lets go, it stops on a thread of its own, since a driver may never return from that.
class DecodePipeline : public std::enable_shared_from_this<DecodePipeline> {
 public:
  struct Attempt {
    Route route;
    bool any_rate = false;  ///< As in `make_head`.
  };

  /// What `read` throws, before the first frame, when another attempt may work.
  struct Retry {
    Attempt attempt;
    std::string cause;
  };

  static std::shared_ptr<DecodePipeline> open(const sources::CameraSettings& settings,
                                              const sources::SourceOptions& options, Attempt attempt);
  /// Ends its packets and lets go of it, and then gives it two seconds to stop. Null is allowed.
  static void close(std::shared_ptr<DecodePipeline> pipeline);

  DecodePipeline(const DecodePipeline&) = delete;
  DecodePipeline& operator=(const DecodePipeline&) = delete;

  /// As Source's.
  std::optional<sources::Capture> read();
  bool ended() const { return ended_; }
  bool rewind();
  const sources::SourceInfo& info() const { return info_; }

 private:
  struct Failure {
    std::string cause;
    bool upstream = false;  ///< The file or the network failed, which no other route would mend.
    bool login_refused = false;
  };

  DecodePipeline(const sources::CameraSettings& settings, const sources::SourceOptions& options,
                 Attempt attempt);
  static void stop_and_delete(DecodePipeline* pipeline);

  void start();
  void stop();
  // On streaming threads.
  void link(GstPad* pad, const GstCaps* caps);
  void add_chain(const GstCaps* caps);
  void hear(GstMessage* message);
  void report(Failure failure);
  // On the reader's.
  void check();
  [[noreturn]] void fail(const Failure& failure);
  sources::Capture capture(const Sample& sample);
  void describe(const GstCaps* caps);
  void place_in_time(const Sample& sample, sources::Capture& capture);

  const sources::CameraSettings settings_;
  const sources::SourceOptions options_;
  const Attempt attempt_;
  const ChainRequest request_;
  const Head head_;
  KeepAlive keep_alive_;
  SampleImporter importer_;
  FrameSink sink_;
  StreamClock clock_;
  PacketTap tap_;
  Demuxing demuxing_;
  std::promise<void> stopped_;

  std::mutex chain_mutex_;
  Chain chain_;  ///< It does not change once there has been a frame.
  std::string codec_;
  bool closing_ = false;

  std::mutex failure_mutex_;
  std::optional<Failure> failure_;
  std::atomic<int> damaged_{0};  ///< Pictures that the decoder has complained of since the last good one.
  std::atomic<std::int64_t> signs_of_life_{0};

  sources::SourceInfo info_;
  bool pulled_ = false;  ///< Whether a buffer has come, readable or not.
  std::int64_t frames_ = 0;
  std::int64_t empty_reads_ = 0;  ///< In a row.
  std::optional<double> previous_ms_;
  double shift_ms_ = 0;  ///< Added to a file's times, once they have run backwards.
  bool warned_ = false;
  bool ended_ = false;
};

}  // namespace saccade::gst
