#include "pipelines/sources/gst/stream_clock.h"

#include <algorithm>

namespace saccade::gst {
namespace {

sources::SteadyClock::duration ticks(sources::Milliseconds time) {
  return std::chrono::duration_cast<sources::SteadyClock::duration>(time);
}

}  // namespace

std::optional<sources::Milliseconds> running_time(const GstSegment* segment, GstClockTime stamp) {
  if (segment == nullptr || segment->format != GST_FORMAT_TIME || !GST_CLOCK_TIME_IS_VALID(stamp))
    return std::nullopt;
  guint64 magnitude = 0;
  const int sign = gst_segment_to_running_time_full(segment, GST_FORMAT_TIME, stamp, &magnitude);
  if (sign == 0) return std::nullopt;
  return sources::Milliseconds(sign * static_cast<double>(magnitude) / GST_MSECOND);
}

StreamClock::StreamClock(GstElement* pipeline, std::shared_ptr<sources::Timeline> timeline)
    : pipeline_(pipeline), timeline_(std::move(timeline)) {
  gst_pipeline_use_clock(GST_PIPELINE(pipeline), Ref<GstClock>(gst_system_clock_obtain()).get());
}

void StreamClock::tie(sources::Milliseconds running) {
  std::call_once(tied_, [&] {
    origin_ = std::max(running, sources::Milliseconds(0));  // What an edit list cuts off lies before zero.
    start_ = sources::SteadyClock::now();
    if (stamped_) {
      const std::chrono::nanoseconds base(gst_element_get_base_time(pipeline_));
      const sources::Milliseconds age = start_.time_since_epoch() - base - origin_;
      stamped_ = std::chrono::abs(age) < kMaxSkew;
      if (stamped_) start_ -= ticks(age);
    }
    if (timeline_) start_ms_ = timeline_->at(start_);
  });
}

double StreamClock::pts_ms(sources::Milliseconds running) {
  tie(running);
  return start_ms_ + (running - origin_).count();
}

double StreamClock::pts_ms_now() {
  tie(sources::Milliseconds(0));
  return start_ms_ + sources::Milliseconds(sources::SteadyClock::now() - start_).count();
}

std::optional<sources::SteadyClock::time_point> StreamClock::capture_time(double pts_ms) {
  if (!stamped_) return std::nullopt;
  return start_ + ticks(std::clamp(sources::Milliseconds(pts_ms - start_ms_), sources::Milliseconds(-1e12),
                                   sources::Milliseconds(1e12)));
}

}  // namespace saccade::gst
