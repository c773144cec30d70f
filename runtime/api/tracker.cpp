#include "saccade/tracker.h"

#include <fmt/core.h>

#include <cmath>

#include "runtime/api/tracker_limits.h"
#include "runtime/tracking/tracker.h"

namespace saccade {
namespace {

constexpr float kDefaultTrackScore = 0.25F;
constexpr std::size_t kMaxTracked = 4096;
/// Far beyond any frame, and small enough that areas and variances stay finite.
constexpr float kMaxCoordinate = 1e7F;

tracking::TrackerSettings settings_of(const TrackerOptions& options) {
  tracking::TrackerSettings settings;
  settings.lost_after = options.lost_after.value_or(settings.lost_after);
  settings.parked_for = options.parked_for.value_or(settings.parked_for);
  for (const double seconds : {settings.lost_after, settings.parked_for})
    if (!std::isfinite(seconds) || seconds < 0)
      throw InputError(fmt::format("lost_after and parked_for should be 0 seconds or more, not {}", seconds));
  return settings;
}

void check_box(const Detection& box, std::size_t index) {
  bool usable = box.class_id >= 0 && std::isfinite(box.score) && box.x1 <= box.x2 && box.y1 <= box.y2;
  for (const float side : {box.x1, box.y1, box.x2, box.y2}) usable &= std::abs(side) <= kMaxCoordinate;
  if (!usable)
    throw InputError(fmt::format("detection {} is not a box: class {}, score {}, from {},{} to {},{}", index,
                                 box.class_id, box.score, box.x1, box.y1, box.x2, box.y2));
}

}  // namespace

void check_tracked_count(std::size_t detections) {
  if (detections > kMaxTracked)
    throw InputError(
        fmt::format("a frame has {} detections, and a tracker takes {}", detections, kMaxTracked));
}

struct Tracker::State {
  tracking::Tracker tracker;
  float score;
};

Tracker::Tracker(const TrackerOptions& options)
    : state_(new State{tracking::Tracker(settings_of(options)), options.score.value_or(kDefaultTrackScore)}) {
  if (!(state_->score >= 0 && state_->score <= 1))
    throw InputError(fmt::format("score should be a number from 0 to 1, not {}", state_->score));
}
Tracker::Tracker(Tracker&&) noexcept = default;
Tracker& Tracker::operator=(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

std::vector<std::int64_t> Tracker::update(double seconds, const Detections& detections) {
  if (!std::isfinite(seconds)) throw InputError(fmt::format("a frame's time is {}", seconds));
  check_tracked_count(detections.size());
  for (std::size_t i = 0; i < detections.size(); ++i) check_box(detections[i], i);
  return state_->tracker.update(seconds, detections, state_->score).ids;
}

}  // namespace saccade
