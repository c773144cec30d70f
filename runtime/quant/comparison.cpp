#include "runtime/quant/comparison.h"

#include <algorithm>
#include <cmath>

#include "runtime/image/box.h"

namespace saccade::quant {
namespace {

constexpr float kSameBox = 0.5F;

/// Returns what they add to the difference.
double match_boxes(const Detections& own, const Detections& others, float shown,
                   std::vector<Comparison::Box>& boxes) {
  double difference = 0;
  for (const Detection& one : own) {
    if (one.score <= shown) continue;
    float least = one.score;
    bool alone = true;
    for (const Detection& other : others) {
      const float iou = one.class_id == other.class_id ? iou_of(one, other) : 0;
      least = std::min(least, std::abs(one.score - other.score) + one.score * (1 - iou));
      if (iou > kSameBox && other.score > shown) alone = false;
    }
    boxes.push_back({one, alone});
    difference += least;
  }
  return difference;
}

}  // namespace

Comparison compare(Frame frame, const Detections& exact, const Detections& int8, float shown) {
  Comparison both{std::move(frame)};
  both.difference += match_boxes(exact, int8, shown, both.exact);
  both.difference += match_boxes(int8, exact, shown, both.int8);
  return both;
}

}  // namespace saccade::quant
