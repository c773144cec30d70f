// Boxes against regions, and against each other.
#pragma once

#include <algorithm>
#include <cmath>

#include "hal/device/region.h"
#include "runtime/image/box.h"

namespace saccade::engine {

inline Detection box_of(const hal::Region& region) {
  return {0,
          0,
          static_cast<float>(region.x),
          static_cast<float>(region.y),
          static_cast<float>(region.x + region.width),
          static_cast<float>(region.y + region.height)};
}

/// Every pixel that the box touches, and one at least, in a picture of this size.
inline hal::Region region_of(const Detection& box, int width, int height) {
  const int x = std::clamp(static_cast<int>(std::floor(box.x1)), 0, width - 1);
  const int y = std::clamp(static_cast<int>(std::floor(box.y1)), 0, height - 1);
  return {x, y, std::clamp(static_cast<int>(std::ceil(box.x2)), x + 1, width) - x,
          std::clamp(static_cast<int>(std::ceil(box.y2)), y + 1, height) - y};
}

/// These two keep the class and score of `a`. Clipped to what it does not meet, it is inside out.
inline Detection clipped(const Detection& a, const Detection& b) {
  return {a.class_id,          a.score, std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2),
          std::min(a.y2, b.y2)};
}
inline Detection enclosure(const Detection& a, const Detection& b) {
  return {a.class_id,          a.score, std::min(a.x1, b.x1), std::min(a.y1, b.y1), std::max(a.x2, b.x2),
          std::max(a.y2, b.y2)};
}

/// How much of `box` lies in `other`, from 0 to 1.
inline float share_inside(const Detection& box, const Detection& other) {
  const float both = intersection_of(box, other);
  return both > 0 ? both / area_of(box) : 0;
}

}  // namespace saccade::engine
