#include "runtime/tracking/track.h"

#include <algorithm>
#include <cmath>

#include "runtime/image/box.h"

namespace saccade::tracking {
namespace {

// Seconds.
/// How long an unconfirmed track may go unseen; two sightings so far apart confirm.
constexpr float kBrief = 0.15F;
constexpr float kFresh = 0.21F;
constexpr int kConfirmingHits = 3;
/// Low scores take more frames to confirm.
constexpr float kConfirmingEvidence = 1.3F;
constexpr float kLeastEvidence = 0.2F;

/// The detector's share in a smoothed box. The filter alone lags, since it is tuned to predict.
constexpr float kUnsmoothed = 0.5F;
constexpr float kLargestNudge = 0.063F;  ///< In box sizes. A box that is further off is more likely wrong.
/// An object that moves fewer box sizes than this in a second is standing.
constexpr float kStanding = 0.4F;

/// A parked object may be hidden for this many times as long as it has stood, up to `parked_for`. So someone
/// who pauses and then slips away is not waited for as long as a car is.
constexpr float kPatiencePerStillness = 20;

}  // namespace

Track::Track(std::int64_t id, const Detection& first)
    : filter(first), id_(id), parking_(first), stature_(first), whole_(first), evidence_(first.score) {
  vote(first);
}

Track::Track(const ParkedObject& object) : Track(object.track_id, object.box) {
  parking_ = Parking(object.box, object.still_for);
  votes_.front().second = object.still_for;
  confirmed_ = true;
  misses_ = 1;
  unseen_ = object.hidden_for;
  interrupt();
}

void Track::see(const Detection& detection, double seconds, bool leaving) {
  const double since = unseen_ + seconds;
  const bool was_hidden = parked() && !seen();
  const bool part = parking_.see(detection, seconds, leaving);
  const Stature::Feet feet = stature_.see(detection, since);
  if (was_hidden) {
    filter = BoxFilter(part ? parking_.place() : detection);
  } else {
    filter.correct(detection);
  }

  whole_ = part ? parking_.place() : detection;
  if (!part && feet == Stature::Feet::hidden) whole_.y2 = whole_.y1 + stature_.height();
  feet_revealed_ = !part && feet == Stature::Feet::revealed && filter.speed() < kStanding;

  misses_ = 0;
  unseen_ = 0;
  awaited_ = false;
  age_ += since;
  ++hits_;
  evidence_ += std::max(detection.score, kLeastEvidence);
  if (hits_ >= kConfirmingHits || age_ >= kBrief) confirmed_ = confirmed_ || evidence_ >= kConfirmingEvidence;
  vote(detection);
}

void Track::vote(const Detection& detection) {
  auto vote = std::find_if(votes_.begin(), votes_.end(),
                           [&](const auto& each) { return each.first == detection.class_id; });
  if (vote == votes_.end()) vote = votes_.emplace(vote, detection.class_id, 0);
  vote->second += detection.score;
  if (vote->second > votes_.front().second) std::swap(*vote, votes_.front());
  last_ = detection;
  last_.class_id = votes_.front().first;
}

void Track::miss(double seconds) {
  misses_ = std::min(misses_ + 1, 2);
  unseen_ += seconds;
  filter.hold_size();
  if (parked()) filter.stop();
}

void Track::hold(double seconds) {
  if (!seen()) return miss(seconds);
  age_ += seconds;
  feet_revealed_ = false;
  filter.stop();
  if (confirmed_) parking_.wait(seconds);
}

bool Track::double_another() { return 2 * ++doubled_ >= hits_; }

void Track::rescale(float across, float down) {
  filter.rescale(across, down);
  parking_.rescale(across, down);
  stature_.rescale(across, down);
  last_ = scaled(last_, across, down);
}

bool Track::fresh() const { return unseen_ <= kFresh; }

bool Track::expired(const TrackerSettings& settings) const {
  double patience = confirmed_ ? settings.lost_after : kBrief;
  if (parked()) {
    const double earned = std::max(settings.lost_after, kPatiencePerStillness * parking_.still_for());
    patience = std::min(settings.parked_for, awaited_ ? settings.lost_after : earned);
  }
  return misses_ >= 2 && unseen_ > patience;
}

Sighting Track::sighting() const {
  Detection smoothed = filter.box(last_);
  const float most = kLargestNudge * std::sqrt(area_of(smoothed));
  for (const auto edge : {&Detection::x1, &Detection::y1, &Detection::x2, &Detection::y2})
    smoothed.*edge += std::clamp(kUnsmoothed * (last_.*edge - smoothed.*edge), -most, most);
  return {id_, confirmed_, last_, smoothed, whole_, feet_revealed_};
}

ParkedObject Track::as_parked() const {
  Detection box = parking_.place();
  box.class_id = last_.class_id;
  box.score = last_.score;
  return {id_, box, parking_.still_for(), unseen_};
}

}  // namespace saccade::tracking
