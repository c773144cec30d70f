#include "runtime/tracking/box_filter.h"

#include <algorithm>
#include <cmath>

namespace saccade::tracking {
namespace {

// Standard deviations, in box sizes. A detection's:
constexpr float kCentreError = 0.068F;
constexpr float kTopError = 0.043F;
constexpr float kWidthError = 0.088F;
constexpr float kHeightError = 0.055F;
// Of what happens in a second: the centre's and the size's own wander, and the changes in their speeds.
constexpr float kDrift = 0.22F;
constexpr float kSizeDrift = 0.16F;
constexpr float kTurning = 0.29F;
constexpr float kSwelling = 0.05F;
/// Things move less down the picture than across it.
constexpr float kVertical = 0.48F;
// Of a new object's speeds.
constexpr float kFirstSpeed = 4;
constexpr float kFirstGrowth = 0.3F;

/// Of Student's t distribution.
constexpr float kDegreesOfFreedom = 4;
/// A size says less than a place, since anything in front changes it.
constexpr float kSizeWeight = 1.7F;
/// In standard deviations.
constexpr float kReach = 6;
/// An error of more standard deviations than this counts for less.
constexpr float kOutlier = 2.2F;
/// How much noisier a box of score 0 is than one of score 1, in variance.
constexpr float kDoubtfulNoise = 6.4F;
/// A sudden shift of the picture is expected to go on at this many times itself each second.
constexpr float kShiftPersistence = 2;

constexpr float kSmallest = 1e-3F;  ///< Pixels.

BoxVector for_centre_and_size(float centre, float size) { return {centre, kVertical * centre, size, size}; }

}  // namespace

BoxVector vector_of(const Detection& box) {
  return {(box.x1 + box.x2) / 2, box.y1, std::max(box.x2 - box.x1, kSmallest),
          std::max(box.y2 - box.y1, kSmallest)};
}

float Prediction::log_likelihood(const BoxVector& box) const {
  const BoxVector squared = (box - mean).square() / (variance * kDegreesOfFreedom);
  const float place = (kDegreesOfFreedom + 2) / 2 * std::log1p(squared[0] + squared[1]);
  const float size = kSizeWeight * std::log((1 + squared[2]) * (1 + squared[3]));
  return -spread - place - size;
}

bool Prediction::reaches(const BoxVector& box) const {
  const float across = box[0] - mean[0], down = box[1] - mean[1];
  return across * across < kReach * kReach * variance[0] + scale * scale &&
         down * down < kReach * kReach * variance[1] + scale * scale;
}

BoxFilter::BoxFilter(const Detection& box) : mean_(vector_of(box)) {
  position_variance_ = measurement_variance();
  velocity_variance_ = (for_centre_and_size(kFirstSpeed, kFirstGrowth) * scale()).square();
}

void BoxFilter::predict(float seconds) {
  const BoxVector push = (for_centre_and_size(kTurning, kSwelling) * scale()).square() * seconds;
  const BoxVector drift = (for_centre_and_size(kDrift, kSizeDrift) * scale()).square() * seconds;
  mean_ += velocity_ * seconds;
  mean_.tail<2>() = mean_.tail<2>().max(kSmallest);
  position_variance_ += seconds * (2 * covariance_ + seconds * (velocity_variance_ + push / 3)) + drift;
  covariance_ += seconds * (velocity_variance_ + push / 2);
  velocity_variance_ += push;
}

void BoxFilter::correct(const Detection& box) {
  const BoxVector error = vector_of(box) - mean_;
  const BoxVector noise =
      measurement_variance() * (1 + kDoubtfulNoise * (1 - std::clamp(box.score, 0.0F, 1.0F)));
  const BoxVector surprise = (error.square() / (position_variance_ + noise)).sqrt();
  const BoxVector spread = position_variance_ + noise * (surprise / kOutlier).max(1);
  const BoxVector position_gain = position_variance_ / spread;
  const BoxVector velocity_gain = covariance_ / spread;
  mean_ += position_gain * error;
  velocity_ += velocity_gain * error;
  velocity_variance_ = (velocity_variance_ - velocity_gain * covariance_).max(0);
  covariance_ *= 1 - position_gain;
  position_variance_ *= 1 - position_gain;
}

void BoxFilter::shift(float across, float down, float seconds) {
  const BoxVector step(across, down, 0, 0);
  mean_ += step;
  velocity_ += step * std::min(kShiftPersistence, 1 / seconds);
}

void BoxFilter::rescale(float across, float down) {
  const BoxVector factor(across, down, across, down);
  mean_ *= factor;
  velocity_ *= factor;
  for (BoxVector* moment : {&position_variance_, &covariance_, &velocity_variance_}) *moment *= across * down;
}

Prediction BoxFilter::prediction() const {
  const BoxVector noise = measurement_variance();
  const BoxVector variance = position_variance_ + noise;
  return {mean_, variance, scale(), std::log((variance / noise).prod()) / 2};
}

Detection BoxFilter::box(Detection like) const {
  like.x1 = mean_[0] - mean_[2] / 2;
  like.y1 = mean_[1];
  like.x2 = mean_[0] + mean_[2] / 2;
  like.y2 = mean_[1] + mean_[3];
  return like;
}

float BoxFilter::scale() const { return std::sqrt(mean_[2] * mean_[3]); }

BoxVector BoxFilter::measurement_variance() const {
  return (BoxVector(kCentreError, kTopError, kWidthError, kHeightError) * scale()).square();
}

}  // namespace saccade::tracking
