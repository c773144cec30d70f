#include "runtime/tracking/shake.h"

#include <algorithm>
#include <cmath>

namespace saccade::tracking {
namespace {

/// The oldest tracks in view vote. Fewer than the least could as well be walking together.
constexpr std::size_t kLeastVoters = 3;
constexpr std::size_t kMostVoters = 16;
constexpr std::size_t kCandidatesEach = 4;
/// In the voter's box sizes.
constexpr float kLargestShift = 2;
/// The logarithm of a vote's odds when its box is exactly as predicted.
constexpr float kVoteOdds = 7;
/// What a shift must gain over none.
constexpr float kShiftOdds = 3;

struct Voter {
  Prediction prediction;
  std::vector<BoxVector> candidates;  ///< The nearest boxes of its class and about its size.
};

std::vector<Voter> choose_voters(const std::vector<Track>& tracks, const Detections& detections,
                                 const std::vector<bool>& strong) {
  std::vector<Voter> voters;
  for (const Track& track : tracks) {
    if (!track.confirmed() || !track.seen()) continue;
    Voter voter{track.filter.prediction(), {}};
    const BoxVector& mean = voter.prediction.mean;
    const auto distance = [&](const BoxVector& box) {
      return std::abs(box[0] - mean[0]) + std::abs(box[1] - mean[1]);
    };
    for (std::size_t index = 0; index < detections.size(); ++index) {
      if (!strong[index]) continue;
      const BoxVector box = vector_of(detections[index]);
      if (distance(box) < kLargestShift * voter.prediction.scale &&
          detections[index].class_id == track.class_id() && std::abs(box[3] - mean[3]) < mean[3] / 4)
        voter.candidates.push_back(box);
    }
    std::sort(voter.candidates.begin(), voter.candidates.end(),
              [&](const BoxVector& a, const BoxVector& b) { return distance(a) < distance(b); });
    voter.candidates.resize(std::min(voter.candidates.size(), kCandidatesEach));
    if (!voter.candidates.empty()) voters.push_back(std::move(voter));
    if (voters.size() == kMostVoters) break;
  }
  return voters;
}

struct Tally {
  float odds = 0;
  std::size_t supporters = 0;
  Shift refined;  ///< The weighted mean of the supporters' errors.
};

Tally count_votes(const std::vector<Voter>& voters, Shift shift) {
  Tally tally;
  BoxVector errors = BoxVector::Zero(), weights = BoxVector::Zero();
  const BoxVector step(shift.across, shift.down, 0, 0);
  for (const Voter& voter : voters) {
    float best = 0;
    const BoxVector* choice = nullptr;
    for (const BoxVector& box : voter.candidates) {
      const float odds = kVoteOdds + voter.prediction.log_likelihood(box - step);
      if (odds <= best) continue;
      best = odds;
      choice = &box;
    }
    if (choice == nullptr) continue;
    tally.odds += best;
    ++tally.supporters;
    errors += best * (*choice - voter.prediction.mean) / voter.prediction.variance;
    weights += best / voter.prediction.variance;
  }
  if (tally.supporters > 0) tally.refined = {errors[0] / weights[0], errors[1] / weights[1]};
  return tally;
}

}  // namespace

Shift common_shift(const std::vector<Track>& tracks, const Detections& detections,
                   const std::vector<bool>& strong) {
  const std::vector<Voter> voters = choose_voters(tracks, detections, strong);
  if (voters.size() < kLeastVoters) return {};
  const Tally none = count_votes(voters, {});
  Tally best = none;
  for (const Voter& voter : voters) {
    for (const BoxVector& box : voter.candidates) {
      const BoxVector error = box - voter.prediction.mean;
      const Tally tally = count_votes(voters, {error[0], error[1]});
      if (tally.odds > best.odds) best = tally;
    }
  }
  const Tally last = count_votes(voters, best.refined);
  if (last.supporters < kLeastVoters || last.odds < none.odds + kShiftOdds) return {};
  return last.refined;
}

}  // namespace saccade::tracking
