#include "runtime/eval/average_precision.h"

#include <algorithm>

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

template <class Scored>
void sort_by_score(std::vector<Scored>& items) {
  std::stable_sort(items.begin(), items.end(),
                   [](const Scored& a, const Scored& b) { return a.score > b.score; });
}

}  // namespace

/// At each threshold the detection takes the free object that it overlaps most, or failing that any crowd.
AveragePrecision::Outcome AveragePrecision::match(const Detection& detection,
                                                  const std::vector<GroundTruth>& truth,
                                                  std::vector<std::uint16_t>& taken) {
  std::vector<std::pair<std::size_t, double>> near;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    const double iou = truth[i].class_id == detection.class_id ? overlap(detection, truth[i]) : 0;
    if (iou >= iou_threshold(0)) near.emplace_back(i, iou);
  }
  Outcome outcome{detection.score, 0, 0};
  for (int threshold = 0; threshold < kThresholds; ++threshold) {
    const auto bit = static_cast<std::uint16_t>(1U << threshold);
    double best_iou = iou_threshold(threshold);
    std::uint16_t* best = nullptr;
    bool in_crowd = false;
    for (const auto& [index, iou] : near) {
      if (truth[index].crowd) {
        in_crowd = in_crowd || iou >= iou_threshold(threshold);
      } else if ((taken[index] & bit) == 0 && iou >= best_iou) {
        best_iou = iou;
        best = &taken[index];
      }
    }
    if (best != nullptr) {
      *best |= bit;
      outcome.matched |= bit;
    } else if (in_crowd) {
      outcome.ignored |= bit;
    }
  }
  return outcome;
}

void AveragePrecision::add(const std::vector<GroundTruth>& truth, const Detections& detections) {
  for (const GroundTruth& object : truth)
    if (!object.crowd) ++classes_[object.class_id].objects;
  Detections ranked = detections;
  sort_by_score(ranked);
  std::vector<std::uint16_t> taken(truth.size());
  std::map<int, int> seen;
  for (const Detection& detection : ranked)
    if (++seen[detection.class_id] <= kEvaluationDetections)
      classes_[detection.class_id].outcomes.push_back(match(detection, truth, taken));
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
    sort_by_score(tally.outcomes);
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
