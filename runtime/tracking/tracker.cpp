#include "runtime/tracking/tracker.h"

#include <algorithm>
#include <utility>

#include "runtime/image/box.h"
#include "runtime/tracking/association.h"
#include "runtime/tracking/shake.h"

namespace saccade::tracking {
namespace {

/// Two boxes of different classes with this IoU are one object.
constexpr float kTwinOverlap = 0.6F;
/// Two boxes of one class, one a part of the other, are two objects if both score this much.
constexpr float kDuplicateScore = 0.6F;
/// An object that parks on a hidden one with this IoU has taken its place.
constexpr float kTakenOverlap = 0.7F;
/// A box so near the picture's border, in shares of the picture, is cut by it.
constexpr float kBorder = 0.005F;

// Seconds.
constexpr double kLeastLongGap = 1.5;
constexpr double kClockStep = 10;  ///< A gap this long, and ten times the usual, is not time spent watching.
constexpr double kAssumedInterval = 0.04;

bool are_twins(const Detection& a, const Detection& b) {
  return a.class_id != b.class_id && iou_of(a, b) > kTwinOverlap;
}

bool show_one_object(const Detection& a, const Detection& b) {
  if (a.class_id != b.class_id) return are_twins(a, b);
  return std::min(a.score, b.score) < kDuplicateScore && (is_part_of(a, b) || is_part_of(b, a));
}

}  // namespace

Tracker::Tracker(TrackerSettings settings) : settings_(settings) {}
Tracker::Tracker(Tracker&&) noexcept = default;
Tracker& Tracker::operator=(Tracker&&) noexcept = default;
Tracker::~Tracker() = default;

void Tracker::set_picture(int width, int height) {
  if (width_ > 0 && (width != width_ || height != height_))
    for (Track& track : tracks_)
      track.rescale(static_cast<float>(width) / static_cast<float>(width_),
                    static_cast<float>(height) / static_cast<float>(height_));
  width_ = width;
  height_ = height;
}

/// A step in the clock, either way, counts as one usual interval.
Tracker::Step Tracker::advance(double seconds) {
  const double elapsed = seconds - std::exchange(last_seconds_, seconds);
  if (!std::exchange(started_, true)) return {0, true, false};
  Step step{elapsed, elapsed > std::max(settings_.lost_after, kLeastLongGap)};
  step.outage = step.long_gap && interval_ > 0 && elapsed > 3 * interval_;
  if (!(elapsed > 0)) {
    step.seconds = interval_ > 0 ? interval_ : kAssumedInterval;
  } else if (interval_ > 0 && elapsed > std::max(kClockStep, 10 * interval_)) {
    step.seconds =
        std::exchange(interval_, 0);  // If frames really have slowed so much, the next one says so.
    step.long_gap = step.outage = true;
  } else {
    interval_ = interval_ > 0 ? 0.9 * interval_ + 0.1 * elapsed : elapsed;
  }
  time_ += step.seconds;
  return step;
}

void Tracker::predict(double seconds, const Detections& detections, const std::vector<bool>& strong) {
  const auto waits = [](const Track& track) { return track.parked() && !track.fresh(); };
  for (Track& track : tracks_)
    if (!waits(track)) track.filter.predict(static_cast<float>(seconds));
  const Shift shift = common_shift(tracks_, detections, strong);
  for (Track& track : tracks_)
    if (!waits(track)) track.filter.shift(shift.across, shift.down, static_cast<float>(seconds));
}

/// A parked object's box shrinks both when something passes in front and when it drives out of the picture.
bool Tracker::is_leaving(const Track& track, const Detections& detections, int index) const {
  if (!track.parked() || width_ == 0) return false;
  const Detection& box = detections[index];
  const auto width = static_cast<float>(width_), height = static_cast<float>(height_);
  if (std::min({box.x1 / width, box.y1 / height, 1 - box.x2 / width, 1 - box.y2 / height}) > kBorder)
    return false;
  const float missing = area_of(track.place()) - intersection_of(box, track.place());
  return std::none_of(detections.begin(), detections.end(), [&](const Detection& other) {
    return &other != &box && !are_twins(other, box) && intersection_of(other, track.place()) > missing / 2;
  });
}

void Tracker::start_tracks(const Detections& detections, const std::vector<bool>& strong,
                           TrackedFrame& frame) {
  std::vector<int> unmatched;
  for (int i = 0; i < static_cast<int>(detections.size()); ++i)
    if (strong[i] && frame.ids[i] == 0) unmatched.push_back(i);
  std::stable_sort(unmatched.begin(), unmatched.end(),
                   [&](int a, int b) { return detections[a].score > detections[b].score; });
  for (const int index : unmatched) {
    const Detection& box = detections[index];
    for (std::size_t other = 0; other < detections.size() && frame.ids[index] == 0; ++other)
      if (frame.ids[other] != 0 && show_one_object(box, detections[other]))
        frame.ids[index] = frame.ids[other];
    for (const Track& track : tracks_)
      if (frame.ids[index] == 0 && track.parked() && track.seen() && track.class_id() == box.class_id &&
          is_part_of(box, track.place()))
        frame.ids[index] = track.id();
    if (frame.ids[index] != 0) continue;
    frame.ids[index] = next_id_;
    tracks_.emplace_back(next_id_++, box);
  }
}

/// Whether another track stands for the same object. If so, that one gets its boxes.
bool Tracker::is_duplicate(Track& track, std::vector<std::int64_t>& ids) {
  if (!track.seen()) {
    return track.parked() && std::any_of(tracks_.begin(), tracks_.end(), [&](const Track& other) {
             return other.seen() && other.parked() && iou_of(other.place(), track.place()) > kTakenOverlap;
           });
  }
  for (const Track& older : tracks_) {
    if (&older == &track) break;
    if (!older.seen() || !are_twins(older.last(), track.last())) continue;
    if (!track.double_another()) break;
    std::replace(ids.begin(), ids.end(), track.id(), older.id());
    return true;
  }
  return false;
}

void Tracker::end_tracks(TrackedFrame& frame, const std::function<bool(Track&)>& also_ends) {
  for (Track& track : tracks_)
    if (settings_.parked_for <= 0 && track.seen()) track.unpark();
  for (auto track = tracks_.begin(); track != tracks_.end();) {
    if (track->expired(settings_) || also_ends(*track)) {
      frame.ended.push_back(track->id());
      track = tracks_.erase(track);
    } else {
      ++track;
    }
  }
}

TrackedFrame Tracker::update(double seconds, const Detections& detections, float score) {
  return update(seconds, detections, std::vector<float>(detections.size(), score));
}

TrackedFrame Tracker::update(double seconds, const Detections& detections, const std::vector<float>& scores) {
  std::vector<bool> strong(detections.size());
  for (std::size_t i = 0; i < detections.size(); ++i) strong[i] = detections[i].score > scores[i];

  const Step step = advance(seconds);
  if (!step.long_gap) predict(step.seconds, detections, strong);
  if (step.outage)
    for (Track& track : tracks_) track.interrupt();
  const std::vector<int> matches = associate(tracks_, detections, strong, step.long_gap);

  TrackedFrame frame{time_, std::vector<std::int64_t>(detections.size())};
  for (std::size_t i = 0; i < tracks_.size(); ++i) {
    Track& track = tracks_[i];
    if (matches[i] < 0) {
      track.miss(step.outage ? 0 : step.seconds);
      continue;
    }
    if (step.long_gap) track.filter = BoxFilter(detections[matches[i]]);
    track.see(detections[matches[i]], step.seconds, is_leaving(track, detections, matches[i]));
    frame.ids[matches[i]] = track.id();
  }
  end_tracks(frame, [&](Track& track) {
    const bool left_unwatched = step.outage && !track.seen() && !track.parked();
    return left_unwatched || is_duplicate(track, frame.ids);
  });
  start_tracks(detections, strong, frame);
  for (const Track& track : tracks_)
    if (track.seen()) frame.sightings.push_back(track.sighting());
  frame.parked = parked();
  last_ids_ = frame.ids;
  return frame;
}

TrackedFrame Tracker::hold(double seconds) {
  const double elapsed = advance(seconds).seconds;
  TrackedFrame frame{time_, last_ids_};
  for (Track& track : tracks_) track.hold(elapsed);
  end_tracks(frame, [](Track&) { return false; });
  for (const Track& track : tracks_)
    if (track.seen() && track.confirmed()) frame.sightings.push_back(track.sighting());
  frame.parked = parked();
  return frame;
}

bool Tracker::empty() const { return tracks_.empty(); }

std::vector<ParkedObject> Tracker::parked() const {
  std::vector<ParkedObject> objects;
  for (const Track& track : tracks_)
    if (track.confirmed() && track.parked()) objects.push_back(track.as_parked());
  return objects;
}

void Tracker::clear(const std::vector<ParkedObject>& parked) {
  tracks_.clear();
  last_ids_.clear();
  started_ = false;
  for (const ParkedObject& object : parked) {
    tracks_.emplace_back(object);
    next_id_ = std::max(next_id_, object.track_id + 1);
  }
}

}  // namespace saccade::tracking
