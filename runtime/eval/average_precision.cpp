#include "runtime/eval/average_precision.h"

#include <algorithm>
#include <numeric>

namespace saccade::eval {
namespace {

constexpr int kThresholds = 10;
constexpr int kRecallPoints = 101;

double iou_threshold(int index) { return 0.5 + index * (0.45 / (kThresholds - 1)); }

/// IoU; but against a crowd, the share of the detection that lies inside it.
double overlap(const Detection& found, const GroundTruth& truth) {
  const double width = std::min<double>(found.x2, truth.x2) - std::max<double>(found.x1, truth.x1);
  const double height = std::min<double>(found.y2, truth.y2) - std::max<double>(found.y1, truth.y1);
  if (width <= 0 || height <= 0) return 0;
  const double both = width * height;
  const double area = (double{found.x2} - found.x1) * (double{found.y2} - found.y1);
  return both / (truth.crowd ? area : area + (truth.x2 - truth.x1) * (truth.y2 - truth.y1) - both);
}

bool is_optional(const GroundTruth& truth) { return truth.crowd || truth.unlabelled; }

}  // namespace

/// At each threshold the detection takes the free object that it is most like, or failing that, one that need
/// not be found.
AveragePrecision::Outcome AveragePrecision::match(float score, const Near& near,
                                                  const std::vector<GroundTruth>& truth,
                                                  std::vector<std::uint16_t>& taken) {
  Outcome outcome{score, 0, 0};
  for (int threshold = 0; threshold < kThresholds; ++threshold) {
    const auto bit = static_cast<std::uint16_t>(1U << threshold);
    const auto take_best = [&](bool optional) {
      double best_likeness = iou_threshold(threshold);
      std::uint16_t* best = nullptr;
      for (const auto& [index, likeness] : near) {
        const bool free = truth[index].crowd || (taken[index] & bit) == 0;
        if (is_optional(truth[index]) != optional || !free || likeness < best_likeness) continue;
        best_likeness = likeness;
        best = &taken[index];
      }
      if (best != nullptr) *best |= bit;
      return best != nullptr;
    };
    if (take_best(false))
      outcome.matched |= bit;
    else if (take_best(true))
      outcome.ignored |= bit;
  }
  return outcome;
}

void AveragePrecision::add(const std::vector<GroundTruth>& truth, const Detections& detections) {
  add(truth, detections, kEvaluationDetections, [&](std::size_t detection, std::size_t object) {
    return overlap(detections[detection], truth[object]);
  });
}

void AveragePrecision::add(const std::vector<GroundTruth>& truth, const Detections& detections, int most,
                           const Likeness& likeness) {
  for (const GroundTruth& object : truth)
    if (!is_optional(object)) ++classes_[object.class_id].objects;
  std::vector<std::size_t> ranked(detections.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::stable_sort(ranked.begin(), ranked.end(),
                   [&](std::size_t a, std::size_t b) { return detections[a].score > detections[b].score; });
  std::vector<std::uint16_t> taken(truth.size());
  std::map<int, int> seen;
  for (const std::size_t position : ranked) {
    const Detection& detection = detections[position];
    if (++seen[detection.class_id] > most) continue;
    Near near;
    for (std::size_t i = 0; i < truth.size(); ++i) {
      const double like = truth[i].class_id == detection.class_id ? likeness(position, i) : 0;
      if (like >= iou_threshold(0)) near.emplace_back(i, like);
    }
    classes_[detection.class_id].outcomes.push_back(match(detection.score, near, truth, taken));
  }
}

/// The mean, over evenly spaced recalls, of the best precision at that recall or any higher.
double AveragePrecision::area_under_curve(const Tally& tally, int threshold) {
  std::vector<double> precision;  // at the first object found, the second, ...
  double counted = 0;
  for (const Outcome& outcome : tally.outcomes) {
    if ((outcome.ignored >> threshold & 1) != 0) continue;
    ++counted;
    if ((outcome.matched >> threshold & 1) != 0)
      precision.push_back(static_cast<double>(precision.size() + 1) / counted);
  }
  for (std::size_t i = precision.size(); i-- > 1;)
    precision[i - 1] = std::max(precision[i - 1], precision[i]);

  double sum = 0;
  std::size_t found = 1;
  for (int point = 0; point < kRecallPoints; ++point) {
    const double recall = point * (1.0 / (kRecallPoints - 1));
    while (static_cast<double>(found) / static_cast<double>(tally.objects) < recall) ++found;
    if (found > precision.size()) break;
    sum += precision[found - 1];
  }
  return 100 * sum / kRecallPoints;
}

Accuracy AveragePrecision::result() const {
  Accuracy accuracy;
  for (const auto& [class_id, unsorted] : classes_) {
    if (unsorted.objects == 0) continue;
    Tally tally = unsorted;
    std::stable_sort(tally.outcomes.begin(), tally.outcomes.end(),
                     [](const Outcome& a, const Outcome& b) { return a.score > b.score; });
    double sum = 0;
    for (int threshold = 0; threshold < kThresholds; ++threshold) {
      const double area = area_under_curve(tally, threshold);
      if (threshold == 0) accuracy.ap50 += area;
      sum += area;
    }
    accuracy.per_class[class_id] = sum / kThresholds;
    accuracy.ap += sum / kThresholds;
  }
  const auto classes = static_cast<double>(std::max<std::size_t>(accuracy.per_class.size(), 1));
  accuracy.ap /= classes;
  accuracy.ap50 /= classes;
  return accuracy;
}

}  // namespace saccade::eval
