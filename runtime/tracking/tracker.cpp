#include "runtime/tracking/tracker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/tracking/assignment.h"
#include "runtime/tracking/box_filter.h"

namespace saccade::tracking {
namespace {

// Overlaps, as intersection over union.
constexpr float kStrongOverlap = 0.3F;
constexpr float kWeakOverlap = 0.4F;
constexpr float kOtherClassOverlap = 0.5F;  ///< Detectors waver between car and truck.
constexpr float kTwinOverlap = 0.8F;        ///< Two boxes of different classes are one object.

/// What an overlap is worth when the class differs, and again when the track is lost.
constexpr float kDoubt = 0.6F;

/// Chi-squared with four degrees of freedom, at 99%.
constexpr float kMahalanobisGate = 13.3F;

// Seconds.
constexpr double kBrief = 0.15;  ///< How long an unconfirmed one may; and two sightings so far apart confirm.
/// A track unseen for longer is lost: only a strong box that overlaps finds it.
constexpr double kFresh = 0.3;
constexpr double kClockStep = 10;  ///< A gap this long, and ten times the usual, is not time spent watching.
/// What one frame adds at most: a stalled camera has not lost anything.
constexpr double kLongestMiss = 0.5;
constexpr double kAssumedInterval = 0.04;

constexpr int kConfirmingHits = 3;

float area(const Detection& box) { return (box.x2 - box.x1) * (box.y2 - box.y1); }

float overlap(const Detection& a, const Detection& b) {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  if (std::min(width, height) <= 0) return 0;
  return width * height / (area(a) + area(b) - width * height);
}

}  // namespace

struct Tracker::Track {
  Track(std::int64_t track_id, const Detection& first, double now) : id(track_id), filter(first), born(now) {
    count(first, now);
  }

  void see(const Detection& detection, double now) {
    filter.correct(detection);
    count(detection, now);
  }

  void count(const Detection& detection, double now) {
    misses = 0;
    unseen = 0;
    if (!confirmed) confirmed = ++hits >= kConfirmingHits || now - born >= kBrief;
    auto vote =
        std::find_if(votes.begin(), votes.end(), [&](auto& v) { return v.first == detection.class_id; });
    if (vote == votes.end()) vote = votes.emplace(vote, detection.class_id, 0);
    vote->second += detection.score;
    if (vote->second > votes.front().second) std::swap(*vote, votes.front());
    last = detection;
    last.class_id = votes.front().first;
  }

  void miss(double seconds) {
    ++misses;
    unseen += std::min(seconds, kLongestMiss);
    filter.hold_size();
  }

  bool fresh() const { return unseen <= kFresh; }
  bool expired(const TrackerSettings& settings) const {
    return misses >= 2 && unseen > (confirmed ? settings.lost_after : kBrief);
  }

  std::int64_t id;
  BoxFilter filter;
  double born;
  Detection last;
  std::vector<std::pair<int, double>> votes;  ///< Each class's summed score, the leader first.
  int hits = 0;
  int misses = 0;
  double unseen = 0;
  bool confirmed = false;
};

/// One frame's association, in passes. Each pass sees only what the earlier ones left.
class Tracker::Matcher {
 public:
  Matcher(const std::vector<Track>& tracks, const Detections& detections, float score)
      : tracks_(tracks), detections_(detections), match_(tracks.size(), -1), twin_(detections.size(), -1) {
    for (int i = 0; i < static_cast<int>(detections.size()); ++i) {
      if (detections[i].score > kWeakScore || detections[i].score > score)
        (detections[i].score > score ? strong_ : weak_).push_back(i);
    }
    set_twins_aside();
    by_overlap(strong_, kStrongOverlap, [](const Track& track) { return track.confirmed; });
    by_overlap(strong_, kStrongOverlap, [](const Track& track) { return !track.confirmed; });
    by_overlap(weak_, kWeakOverlap, [](const Track& track) { return track.confirmed && track.fresh(); });
    by_motion();
  }

  /// A detection's index, or -1.
  int match_of(std::size_t track) const { return match_[track]; }
  int twin_of(std::size_t detection) const { return twin_[detection]; }
  const std::vector<int>& unmatched() const { return strong_; }

 private:
  void set_twins_aside() {
    std::stable_sort(strong_.begin(), strong_.end(),
                     [&](int a, int b) { return detections_[a].score > detections_[b].score; });
    std::vector<int> kept;
    for (const int index : strong_) {
      const Detection& box = detections_[index];
      const auto twin = std::find_if(kept.begin(), kept.end(), [&](int other) {
        return detections_[other].class_id != box.class_id && overlap(detections_[other], box) > kTwinOverlap;
      });
      if (twin == kept.end())
        kept.push_back(index);
      else
        twin_[index] = *twin;
    }
    strong_ = std::move(kept);
  }

  template <class Eligible>
  void by_overlap(std::vector<int>& pool, float least, Eligible eligible) {
    pass(pool, eligible, [&](const Track& track, const Detection& predicted, const Detection& box) {
      const bool same = box.class_id == predicted.class_id;
      const float shared = overlap(predicted, box);
      if (shared < (same ? least : kOtherClassOverlap)) return 0.0F;
      return shared * (same ? 1 : kDoubt) * (track.fresh() ? 1 : kDoubt);
    });
  }

  /// At a low frame rate a quick object's boxes do not overlap until the filter has learnt its speed.
  void by_motion() {
    pass(
        strong_, [](const Track& track) { return track.fresh(); },
        [](const Track& track, const Detection& predicted, const Detection& box) {
          return box.class_id == predicted.class_id ? kMahalanobisGate - track.filter.squared_mahalanobis(box)
                                                    : 0;
        });
  }

  /// Matches the eligible free tracks with `pool`, and takes the matched detections out of it.
  template <class Eligible, class Gain>
  void pass(std::vector<int>& pool, Eligible eligible, Gain gain_of) {
    const int rows = static_cast<int>(tracks_.size());
    const int columns = static_cast<int>(pool.size());
    std::vector<Pairing> pairings;
    for (int row = 0; row < rows; ++row) {
      const Track& track = tracks_[row];
      if (match_[row] >= 0 || !eligible(track)) continue;
      const Detection predicted = track.filter.box(track.last);
      for (int column = 0; column < columns; ++column) {
        const float gain = gain_of(track, predicted, detections_[pool[column]]);
        if (gain > 0) pairings.push_back({row, column, gain});
      }
    }
    if (pairings.empty()) return;
    const std::vector<int> chosen = assign(rows, columns, pairings);
    for (int row = 0; row < rows; ++row)
      if (chosen[row] >= 0) std::swap(match_[row], pool[chosen[row]]);
    pool.erase(std::remove(pool.begin(), pool.end(), -1), pool.end());
  }

  const std::vector<Track>& tracks_;
  const Detections& detections_;
  std::vector<int> match_, twin_;
  std::vector<int> strong_, weak_;  ///< The detections still free.
};

Tracker::Tracker(TrackerSettings settings) : settings_(settings) {}
Tracker::Tracker(Tracker&&) noexcept = default;
Tracker& Tracker::operator=(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

/// Returns the time since the last frame. A step in the clock, either way, counts as one usual interval.
double Tracker::advance(double seconds) {
  double elapsed = seconds - std::exchange(last_seconds_, seconds);
  if (!std::exchange(started_, true)) return 0;
  if (!(elapsed > 0)) {
    elapsed = interval_ > 0 ? interval_ : kAssumedInterval;
  } else if (interval_ > 0 && elapsed > std::max(kClockStep, 10 * interval_)) {
    elapsed = std::exchange(interval_, 0);  // If frames really have slowed so much, the next one says so.
  } else {
    interval_ = interval_ > 0 ? 0.9 * interval_ + 0.1 * elapsed : elapsed;
  }
  time_ += elapsed;
  return elapsed;
}

TrackedFrame Tracker::update(double seconds, const Detections& detections, float score) {
  const double elapsed = advance(seconds);
  for (Track& track : tracks_) track.filter.predict(static_cast<float>(elapsed));
  const Matcher matcher(tracks_, detections, score);

  TrackedFrame frame{time_, std::vector<std::int64_t>(detections.size()), {}, {}};
  for (std::size_t i = 0; i < tracks_.size(); ++i) {
    Track& track = tracks_[i];
    if (const int match = matcher.match_of(i); match >= 0) {
      track.see(detections[match], time_);
      frame.ids[match] = track.id;
    } else {
      track.miss(elapsed);
      if (track.expired(settings_)) frame.ended.push_back(track.id);
    }
  }
  tracks_.erase(
      std::remove_if(tracks_.begin(), tracks_.end(), [&](const Track& t) { return t.expired(settings_); }),
      tracks_.end());
  for (const int index : matcher.unmatched()) {
    frame.ids[index] = next_id_;
    tracks_.emplace_back(next_id_++, detections[index], time_);
  }
  for (std::size_t i = 0; i < detections.size(); ++i)
    if (matcher.twin_of(i) >= 0) frame.ids[i] = frame.ids[matcher.twin_of(i)];
  for (const Track& track : tracks_)
    if (track.misses == 0)
      frame.sightings.push_back({track.id, track.confirmed, track.last, track.filter.box(track.last)});
  return frame;
}

void Tracker::rescale(float across, float down) {
  for (Track& track : tracks_) track.filter.rescale(across, down);
}

void Tracker::clear() {
  tracks_.clear();
  started_ = false;
}

}  // namespace saccade::tracking
