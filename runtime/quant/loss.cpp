#include "runtime/quant/loss.h"

#include <algorithm>
#include <cmath>

#include "runtime/image/box.h"

namespace saccade::quant {
namespace {

/// 1 - IoU of a typical correct box and its true one.
constexpr float kOwnBoxError = 0.15F;
/// COCO's AP averages over IoUs from 0.5 to 0.95, so a box's worth falls evenly to nothing at this error.
constexpr float kWorthlessBoxError = 0.525F;
/// A candidate that overlaps none of the reference's by this much is a new, false object.
constexpr float kSameObject = 0.4F;
/// The model's own boxes are not exact, and there are objects that it never finds, so its true AP is about
/// this many points for each unit of the AP that it expects of itself.
constexpr double kPoints = 24;

float overlap(const Detection& a, const Detection& b) { return a.class_id == b.class_id ? iou_of(a, b) : 0; }

bool is_empty(const Detection& box) { return !(overlap(box, box) > 0); }

/// The index of the first of `objects` that would suppress `candidate`, or their number.
std::size_t suppressor(const Detections& objects, const Detection& candidate, float iou) {
  const auto suppresses = [&](const Detection& object) { return overlap(object, candidate) > iou; };
  return std::find_if(objects.begin(), objects.end(), suppresses) - objects.begin();
}

/// The share of a box's worth that is left once it has moved. The move is independent of the box's own error,
/// so they add as squares.
float worth_after_move(float iou) {
  const float error = std::hypot(kOwnBoxError, 1 - iou);
  return std::max(0.F, (kWorthlessBoxError - error) / (kWorthlessBoxError - kOwnBoxError));
}

float probability(const Detection& object) { return std::min(object.score, 1.F); }

/// The area under the expected curve of precision against objects found.
double expected_area(std::vector<Reference::Outcome> outcomes) {
  std::stable_sort(outcomes.begin(), outcomes.end(),
                   [](const auto& a, const auto& b) { return a.score > b.score; });
  double area = 0, found = 0, rank = 0;
  for (const Reference::Outcome& outcome : outcomes) {
    found += outcome.credit;
    area += outcome.credit * found / ++rank;
  }
  return area;
}

}  // namespace

Reference::Reference(Detections candidates, float iou) : iou_(iou), candidates_(std::move(candidates)) {
  candidates_.erase(std::remove_if(candidates_.begin(), candidates_.end(), is_empty), candidates_.end());
  for (const Detection& candidate : candidates_) {
    object_of_.push_back(suppressor(objects_, candidate, iou_));
    if (object_of_.back() == objects_.size()) objects_.push_back(candidate);
  }
}

/// Matching candidates, not what survives NMS, ignores the near ties that any change tips one way or the
/// other. They make most of the raw disagreement between two models, and cost no AP on average.
int Reference::object_like(const Detection& candidate) const {
  int object = -1;
  float best = 0;
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    const float iou = overlap(candidates_[i], candidate);
    if (iou < kSameObject) continue;
    const auto [lower, higher] = std::minmax(candidates_[i].score, candidate.score);
    const float likeness = iou * std::sqrt(std::sqrt(lower / higher));
    if (likeness <= best) continue;
    best = likeness;
    object = static_cast<int>(object_of_[i]);
  }
  return object;
}

std::vector<Reference::Outcome> Reference::judge(const Detections& candidates) const {
  std::vector<Outcome> outcomes(objects_.size(), Outcome{0, 0});
  Detections invented;
  for (const Detection& candidate : candidates) {
    if (is_empty(candidate)) continue;
    const int object = object_like(candidate);
    if (object >= 0) {
      const float credit =
          probability(objects_[object]) * worth_after_move(overlap(objects_[object], candidate));
      outcomes[object] = {std::max(outcomes[object].score, candidate.score),
                          std::max(outcomes[object].credit, credit)};
    } else if (suppressor(invented, candidate, iou_) == invented.size()) {
      invented.push_back(candidate);
      outcomes.push_back({candidate.score, 0});
    }
  }
  return outcomes;
}

void LossEstimate::add(const Reference& reference, const Detections& candidates) {
  for (const Detection& object : reference.objects()) before_.push_back({object.score, probability(object)});
  for (const Reference::Outcome& outcome : reference.judge(candidates)) after_.push_back(outcome);
}

double LossEstimate::points() const {
  double objects = 0;
  for (const Reference::Outcome& outcome : before_) objects += outcome.credit;
  return objects > 0 ? std::max(0.0, kPoints * (expected_area(before_) - expected_area(after_)) / objects)
                     : 0;
}

}  // namespace saccade::quant
