// The geometry of upright boxes.
#pragma once

#include <algorithm>

#include "saccade/detector.h"

namespace saccade {

inline float area_of(const Detection& box) { return (box.x2 - box.x1) * (box.y2 - box.y1); }

inline float intersection_of(const Detection& a, const Detection& b) {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  return std::min(width, height) > 0 ? width * height : 0;
}

/// Intersection over union. 0 for boxes with no area.
inline float iou_of(const Detection& a, const Detection& b) {
  const float shared = intersection_of(a, b);
  return shared > 0 ? shared / (area_of(a) + area_of(b) - shared) : 0;
}

inline Detection scaled(Detection box, float across, float down) {
  return {box.class_id, box.score, box.x1 * across, box.y1 * down, box.x2 * across, box.y2 * down};
}

}  // namespace saccade
