// Thins a camera's frames evenly, by their timestamps.
#pragma once

#include <algorithm>
#include <optional>

namespace saccade::batching {

class RateLimit {
 public:
  /// Whether to keep this frame, for at most `fps` a second. 0 keeps all.
  bool admit(double pts_ms, double fps) {
    const double interval = pts_ms - previous_ms_.value_or(pts_ms);
    previous_ms_ = pts_ms;
    if (fps <= 0) return true;
    const double period = 1000 / fps;
    // After a gap, or a change of rate, there is nothing to make up for.
    if (!due_ms_ || pts_ms > *due_ms_ + period || pts_ms < *due_ms_ - 2 * period) due_ms_ = pts_ms;
    // The frame nearest to the due time is taken, even when jitter brings it a little early.
    if (pts_ms + std::min(interval, period) / 2 < *due_ms_) return false;
    *due_ms_ += period;
    return true;
  }

 private:
  std::optional<double> previous_ms_;
  std::optional<double> due_ms_;
};

}  // namespace saccade::batching
