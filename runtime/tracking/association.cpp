#include "runtime/tracking/association.h"

#include <algorithm>
#include <utility>

#include "runtime/image/box.h"
#include "runtime/tracking/assignment.h"

namespace saccade::tracking {
namespace {

// A pairing's gain is the logarithm of its odds against the box being a new object. These are its terms.
constexpr float kPriorOdds = 9;
constexpr float kOverlapOdds = 6;   ///< For each unit of IoU.
constexpr float kScoreOdds = 1.7F;  ///< For each unit of score.
constexpr float kLostOdds = 0.84F;
constexpr float kUnconfirmedOdds = 0.3F;
constexpr float kWeakOdds = 2;
constexpr float kOtherClassOdds = 2;

// Least IoUs.
constexpr float kOtherClassOverlap = 0.5F;  ///< Detectors waver between car and truck.
constexpr float kWeakOverlap = 0.3F;
constexpr float kSamePlace = 0.5F;  ///< With where it is parked, or was before a gap.
constexpr float kLastPlace = 0.7F;  ///< With where it was last seen, when it was predicted to be elsewhere.

/// Works in passes, each of which sees only what the earlier ones left.
class Matcher {
 public:
  Matcher(const std::vector<Track>& tracks, const Detections& detections, const std::vector<bool>& strong)
      : tracks_(tracks), detections_(detections), strong_(strong), matches_(tracks.size(), -1) {
    for (int i = 0; i < static_cast<int>(detections.size()); ++i)
      if (strong[i] || detections[i].score > kWeakScore) pool_.push_back(i);
    for (const Detection& box : detections) vectors_.push_back(vector_of(box));
  }

  /// By the filter's prediction.
  void by_motion() {
    pass([&](const Track& track, int row, std::vector<Pairing>& pairings) {
      if (!track.fresh() && track.parked()) return;
      const Prediction prediction = track.filter.prediction();
      const Detection predicted = track.filter.box({});
      const float odds =
          kPriorOdds - (track.fresh() ? 0 : kLostOdds) - (track.confirmed() ? 0 : kUnconfirmedOdds);
      for (int column = 0; column < static_cast<int>(pool_.size()); ++column) {
        const BoxVector& vector = vectors_[pool_[column]];
        const bool weak = !strong_[pool_[column]];
        if (!prediction.reaches(vector) || (weak && !track.fresh())) continue;
        const Detection& box = detections_[pool_[column]];
        const bool same = box.class_id == track.class_id();
        const float iou = iou_of(predicted, box);
        if (iou < (!same ? kOtherClassOverlap : weak ? kWeakOverlap : 0)) continue;
        const float gain = odds - (weak ? kWeakOdds : 0) + prediction.log_likelihood(vector) +
                           kOverlapOdds * iou - (same ? 0 : kOtherClassOdds) +
                           kScoreOdds * (std::min(box.score, 1.0F) - 1);
        if (gain > 0) pairings.push_back({row, column, gain});
      }
    });
  }

  /// By where the track was last seen, or is parked.
  void by_place(bool after_gap) {
    pass([&](const Track& track, int row, std::vector<Pairing>& pairings) {
      for (int column = 0; column < static_cast<int>(pool_.size()); ++column) {
        const Detection& box = detections_[pool_[column]];
        if (!strong_[pool_[column]] && !track.parked()) continue;
        const float iou = iou_of(track.place(), box);
        const bool same = box.class_id == track.class_id();
        const bool part = iou > 0 && same && track.parked() && is_part_of(box, track.place());
        if (iou >= (after_gap || track.parked() ? kSamePlace : kLastPlace) || part)
          pairings.push_back({row, column, same ? iou : iou / 2});
      }
    });
  }

  std::vector<int> matches() && { return std::move(matches_); }

 private:
  /// Matches the free tracks with the free boxes.
  template <class AddPairings>
  void pass(AddPairings add_pairings) {
    if (pool_.empty()) return;
    const int rows = static_cast<int>(tracks_.size());
    std::vector<Pairing> pairings;
    for (int row = 0; row < rows; ++row)
      if (matches_[row] < 0) add_pairings(tracks_[row], row, pairings);
    if (pairings.empty()) return;
    const std::vector<int> chosen = assign(rows, static_cast<int>(pool_.size()), pairings);
    for (int row = 0; row < rows; ++row)
      if (chosen[row] >= 0) std::swap(matches_[row], pool_[chosen[row]]);
    pool_.erase(std::remove(pool_.begin(), pool_.end(), -1), pool_.end());
  }

  const std::vector<Track>& tracks_;
  const Detections& detections_;
  const std::vector<bool>& strong_;
  std::vector<int> pool_;  ///< The boxes still free.
  std::vector<BoxVector> vectors_;
  std::vector<int> matches_;
};

}  // namespace

std::vector<int> associate(const std::vector<Track>& tracks, const Detections& detections,
                           const std::vector<bool>& strong, bool after_gap) {
  Matcher matcher(tracks, detections, strong);
  if (!after_gap) matcher.by_motion();
  matcher.by_place(after_gap);
  return std::move(matcher).matches();
}

}  // namespace saccade::tracking
