// A constant-velocity Kalman filter over a box's centre and size, in continuous time.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "saccade/detector.h"

namespace saccade::tracking {

/// The four coordinates have independent noise, so the 8x8 covariance is four 2x2 blocks, held here side by
/// side. Every noise is in proportion to the box's size: the filter behaves alike at any resolution.
class BoxFilter {
 public:
  explicit BoxFilter(const Detection& box) : mean_(measure(box)) {
    const Vector size = scale();
    position_variance_ = (kMeasurement * size).square();
    velocity_variance_ = (Vector(kFirstSpeed, kFirstSpeed, kFirstGrowth, kFirstGrowth) * size).square();
  }

  void predict(float seconds) {
    const Vector size = scale();
    const Vector push = (Vector(kTurning, kTurning, kSwelling, kSwelling) * size).square() * seconds;
    const Vector drift = (kDrift * size).square() * seconds;
    mean_ += velocity_ * seconds;
    mean_.tail<2>() = mean_.tail<2>().max(kSmallest);
    position_variance_ += seconds * (2 * covariance_ + seconds * (velocity_variance_ + push / 3)) + drift;
    covariance_ += seconds * (velocity_variance_ + push / 2);
    velocity_variance_ += push;
  }

  void correct(const Detection& box) {
    const Vector spread = innovation_variance();
    const Vector position_gain = position_variance_ / spread;
    const Vector velocity_gain = covariance_ / spread;
    const Vector error = measure(box) - mean_;
    mean_ += position_gain * error;
    velocity_ += velocity_gain * error;
    velocity_variance_ = (velocity_variance_ - velocity_gain * covariance_).max(0);
    covariance_ *= 1 - position_gain;
    position_variance_ *= 1 - position_gain;
  }

  void rescale(float across, float down) {
    const Vector factor(across, down, across, down);
    mean_ *= factor;
    velocity_ *= factor;
    for (Vector* moment : {&position_variance_, &covariance_, &velocity_variance_}) *moment *= across * down;
  }

  /// Keeps the size as it is while the object is hidden, where a trend would soon make nonsense of it.
  void hold_size() { velocity_.tail<2>() = 0; }

  /// The squared Mahalanobis distance of `box` from the prediction.
  float squared_mahalanobis(const Detection& box) const {
    return ((measure(box) - mean_).square() / innovation_variance()).sum();
  }

  /// `like` with the estimate's corners.
  Detection box(Detection like) const {
    like.x1 = mean_[0] - mean_[2] / 2, like.x2 = mean_[0] + mean_[2] / 2;
    like.y1 = mean_[1] - mean_[3] / 2, like.y2 = mean_[1] + mean_[3] / 2;
    return like;
  }

 private:
  using Vector = Eigen::Array<float, 4, 1, Eigen::DontAlign>;  ///< Centre x, centre y, width, height.

  // Standard deviations, in box sizes.
  static constexpr float kMeasurement = 0.1F;  ///< Of a detection.
  static constexpr float kDrift = 0.1F;        ///< Of the position's own wander over a second.
  static constexpr float kTurning = 0.4F;      ///< Of the change in speed over a second.
  static constexpr float kSwelling = 0.1F;     ///< Of the change in growth over a second.
  static constexpr float kFirstSpeed = 3;      ///< Of a new object's speed, a second.
  static constexpr float kFirstGrowth = 0.5F;
  static constexpr float kSmallest = 1e-3F;  ///< Pixels.

  static Vector measure(const Detection& box) {
    return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, std::max(box.x2 - box.x1, kSmallest),
            std::max(box.y2 - box.y1, kSmallest)};
  }
  Vector scale() const { return Vector::Constant(std::sqrt(mean_[2] * mean_[3])); }
  Vector innovation_variance() const { return position_variance_ + (kMeasurement * scale()).square(); }

  Vector mean_;
  Vector velocity_ = Vector::Zero();
  Vector position_variance_;
  Vector covariance_ = Vector::Zero();
  Vector velocity_variance_;
};

}  // namespace saccade::tracking
