// COCO's average precision, as pycocotools defines it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "saccade/detector.h"

namespace saccade::eval {

/// What a detector keeps when it is being scored.
constexpr float kEvaluationScore = 0.005F;
constexpr int kEvaluationDetections = 100;

/// What COCO's annotations may say of an object beyond its box, in pixels.
struct TrueShape {
  std::vector<std::vector<double>> polygons;  ///< Each has x and y in turn.
  std::vector<std::int64_t> runs;             ///< In place of polygons: see `engine::edges_of_runs`.
  std::vector<double> keypoints;              ///< For each, x, y, and 0 unless it is labelled.
  std::optional<double> area;

  bool has_mask() const { return !polygons.empty() || !runs.empty(); }
};

struct GroundTruth {
  int class_id = 0;
  double x1 = 0, y1 = 0, x2 = 0, y2 = 0;
  /// A region of many objects, or a "difficult" one. It need not be found, and finding it is no mistake.
  bool crowd = false;
  std::shared_ptr<const TrueShape> shape;
  /// It lacks what is being scored. As with a crowd, but only one detection may be put down to it.
  bool unlabelled = false;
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

  /// From 0 to 1, for the positions of a detection and of an object of its class.
  using Likeness = std::function<double(std::size_t detection, std::size_t object)>;
  /// With another measure than the boxes' IoU, over the best `most` of each class.
  void add(const std::vector<GroundTruth>& truth, const Detections& detections, int most,
           const Likeness& likeness);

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

  /// An object's position, and its likeness to a detection.
  using Near = std::vector<std::pair<std::size_t, double>>;

  static Outcome match(float score, const Near& near, const std::vector<GroundTruth>& truth,
                       std::vector<std::uint16_t>& taken);
  static double area_under_curve(const Tally& tally, int threshold);

  std::map<int, Tally> classes_;
};

}  // namespace saccade::eval
