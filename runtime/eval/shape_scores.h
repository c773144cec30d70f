// Mask and keypoint AP, beside that of boxes.
#pragma once

#include <optional>

#include "runtime/eval/annotations.h"
#include "runtime/graph/head.h"

namespace saccade::eval {

/// Each is kept only where both the head and the annotations have such things.
class ShapeScores {
 public:
  ShapeScores(const Head& head, const Annotations& annotations);

  /// One image, of this size. Throws InputError where a true mask does not fit it.
  void add(const std::vector<GroundTruth>& truth, const Instances& found, int width, int height);

  std::optional<Accuracy> masks() const;
  std::optional<Accuracy> keypoints() const;

 private:
  void add_masks(std::vector<GroundTruth> truth, const Instances& found, int width, int height);
  void add_keypoints(std::vector<GroundTruth> truth, const Instances& found);

  std::optional<AveragePrecision> masks_, keypoints_;
};

}  // namespace saccade::eval
