// Puts one connection's packets and frames on their camera's timeline.
#pragma once

#include <atomic>

#include "pipelines/sources/common/source.h"
#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

/// A buffer's timestamp as the time since its segment began, which may be below zero.
std::optional<sources::Milliseconds> running_time(const GstSegment* segment, GstClockTime stamp);

/// It may be used from any thread.
class StreamClock {
 public:
  /// It makes `pipeline`, which must outlive it, run on the monotonic clock.
  StreamClock(GstElement* pipeline, std::shared_ptr<sources::Timeline> timeline);

  /// Says, before any data flows, that the source stamps buffers with the time of their capture.
  void expect_capture_times() { stamped_ = true; }

  /// The timeline's reading. The first call ties the two together.
  double pts_ms(sources::Milliseconds running);
  /// For a live buffer that has no timestamp.
  double pts_ms_now();
  /// When the picture at `pts_ms` was captured, where the source says so.
  std::optional<sources::SteadyClock::time_point> capture_time(double pts_ms);

 private:
  void tie(sources::Milliseconds running);

  GstElement* const pipeline_;
  const std::shared_ptr<sources::Timeline> timeline_;
  std::atomic<bool> stamped_{false};
  std::once_flag tied_;
  sources::Milliseconds origin_{0};  ///< The running time, the moment and the reading that coincide.
  sources::SteadyClock::time_point start_;
  double start_ms_ = 0;
};

/// A stream that strays this far from the clock has either jumped or fallen behind.
constexpr sources::Milliseconds kMaxSkew(10000);

}  // namespace saccade::gst
