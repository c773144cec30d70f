// COCO's average precision for boxes, as pycocotools defines it.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "saccade/detector.h"

namespace saccade::eval {

/// What a detector keeps when it is being scored.
constexpr float kEvaluationScore = 0.005F;
constexpr int kEvaluationDetections = 100;

struct GroundTruth {
  int class_id = 0;
  double x1 = 0, y1 = 0, x2 = 0, y2 = 0;
  /// A region of many objects, or a "difficult" one. It need not be found, and finding it is no mistake.
  bool crowd = false;
};

/// In points, from 0 to 100. Classes that have no ground truth are left out.
struct Accuracy {
  double ap = 0;  ///< The mean over classes, and over IoUs from 0.5 to 0.95.
  double ap50 = 0;
  std::map<int, double> per_class;
};

/// Keeps 8 bytes for each detection, and no boxes.
class AveragePrecision {
 public:
  /// One image. The order of `detections` matters only among equal scores.
  void add(const std::vector<GroundTruth>& truth, const Detections& detections);

  Accuracy result() const;

 private:
  /// A detection's fate, with a bit for each IoU threshold.
  struct Outcome {
    float score;
    std::uint16_t matched, ignored;
  };
  struct Tally {
    std::int64_t objects = 0;
    std::vector<Outcome> outcomes;
  };

  static Outcome match(const Detection& detection, const std::vector<GroundTruth>& truth,
                       std::vector<std::uint16_t>& taken);
  static double area_under_curve(const Tally& tally, int threshold);

  std::map<int, Tally> classes_;
};

}  // namespace saccade::eval
