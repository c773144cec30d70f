#include "pipelines/batching/meter.h"

#include <algorithm>
#include <utility>

namespace saccade::batching {

void Meter::count_result(sources::Milliseconds latency) {
  constexpr std::chrono::seconds kRateWindow(2);
  constexpr double kSmoothing = 0.1;
  const sources::SteadyClock::time_point now = sources::SteadyClock::now();
  const double ms = latency.count();
  const auto& bounds = Latency::kBoundsMs;
  const std::lock_guard<std::mutex> lock(mutex_);
  Latency& seen = status_.latency;
  ++seen.counts[std::lower_bound(bounds.begin(), bounds.end(), ms) - bounds.begin()];
  seen.sum_ms += ms;
  seen.recent_ms += (status_.frames == 0 ? 1 : kSmoothing) * (ms - seen.recent_ms);
  ++status_.frames;
  if (status_.frames == 1) older_ = newer_ = {now, 1};
  if (now - newer_.time >= kRateWindow) older_ = std::exchange(newer_, {now, status_.frames});
}

CameraStatus Meter::read() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  CameraStatus status = status_;
  const double seconds = std::chrono::duration<double>(sources::SteadyClock::now() - older_.time).count();
  if (status.state == CameraState::streaming && seconds > 0)
    status.fps = static_cast<double>(status.frames - older_.frames) / seconds;
  return status;
}

}  // namespace saccade::batching
