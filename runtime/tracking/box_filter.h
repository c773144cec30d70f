// A constant-velocity Kalman filter over a box's centre and size, in continuous time.
#pragma once

#include <Eigen/Core>

#include "saccade/detector.h"

namespace saccade::tracking {

/// Centre x, top, width, height. The top is steadier than the centre, since legs are hidden more often than
/// heads.
using BoxVector = Eigen::Array<float, 4, 1, Eigen::DontAlign>;

BoxVector vector_of(const Detection& box);

/// Where the next box is expected.
struct Prediction {
  BoxVector mean;
  BoxVector variance;
  float scale = 0;   ///< The box's size, in pixels.
  float spread = 0;  ///< The logarithm of the volume that the prediction covers, in box sizes.

  /// Up to a constant. The tails are heavy, as a detector's errors are.
  float log_likelihood(const BoxVector& box) const;
  /// Whether a box is near enough to be worth weighing.
  bool reaches(const BoxVector& box) const;
};

/// The four coordinates have independent noise, so the 8x8 covariance is four 2x2 blocks, held here side by
/// side. Every noise is in proportion to the box's size: the filter behaves alike at any resolution.
class BoxFilter {
 public:
  explicit BoxFilter(const Detection& box);

  void predict(float seconds);
  /// A box that surprises the filter, or scores low, is trusted less.
  void correct(const Detection& box);
  /// The whole picture has moved by this much more than was predicted, within `seconds`.
  void shift(float across, float down, float seconds);
  void rescale(float across, float down);

  /// Keeps the size as it is while the object is hidden, where a trend would soon make nonsense of it.
  void hold_size() { velocity_.tail<2>() = 0; }
  void stop() { velocity_ = 0; }

  /// In box sizes a second.
  float speed() const { return velocity_.head<2>().matrix().norm() / scale(); }
  Prediction prediction() const;
  /// `like` with the estimate's corners.
  Detection box(Detection like) const;

 private:
  float scale() const;
  BoxVector measurement_variance() const;

  BoxVector mean_;
  BoxVector velocity_ = BoxVector::Zero();
  BoxVector position_variance_;
  BoxVector covariance_ = BoxVector::Zero();
  BoxVector velocity_variance_;
};

}  // namespace saccade::tracking
