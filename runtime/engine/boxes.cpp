#include "runtime/engine/boxes.h"

#include <algorithm>
#include <cstring>

namespace saccade::engine {
namespace {

/// A box's four numbers go together: one by one, a crowded batch spends longer here than in its slowest
/// layer.
using Four = float __attribute__((vector_size(16)));

Four twice(int x, int y) {
  return Four{static_cast<float>(x), static_cast<float>(y), static_cast<float>(x), static_cast<float>(y)};
}

bool has_area(Four box) {
  const auto wider = Four{box[2], box[3], box[2], box[3]} > box;
  std::int64_t both = 0;
  std::memcpy(&both, &wider, sizeof both);
  return both == -1;
}

/// The sides of a crop beyond which the frame goes on.
int inner_sides(const Crop& crop) {
  const hal::Region& region = crop.region;
  return (region.x > 0 ? Extras::left : 0) | (region.y > 0 ? Extras::top : 0) |
         (region.x + region.width < crop.frame.width ? Extras::right : 0) |
         (region.y + region.height < crop.frame.height ? Extras::bottom : 0);
}

/// The sides on which a box comes within `margin` of the edge of an area that starts at 0.
int sides_reached(Four box, Four limit, Four margin) {
  return (box[0] < margin[0] ? Extras::left : 0) | (box[1] < margin[1] ? Extras::top : 0) |
         (box[2] > limit[2] - margin[2] ? Extras::right : 0) |
         (box[3] > limit[3] - margin[3] ? Extras::bottom : 0);
}

}  // namespace

void make_room(std::size_t boxes, Result& result) {
  result.detections.resize(boxes);
  result.extras.anchors.resize(boxes);
  result.extras.cut_sides.resize(boxes);
}

void place_boxes(hal::BoxSpan boxes, const hal::Placement& placement, const Crop& crop, Result& result,
                 std::vector<std::size_t>* sources) {
  const Four start = twice(placement.x, placement.y), size = twice(placement.width, placement.height);
  const Four origin = twice(crop.region.x, crop.region.y),
             limit = twice(crop.region.width, crop.region.height);
  const Four zero{};
  // A detector's box of a cut object often stops a few of its pixels short of the edge.
  const Four margin = zero + 0.01F * std::max(limit[0], limit[1]);
  const int inner = inner_sides(crop);
  // Sized at once and cut back afterwards, so that a box costs three stores and no tests of capacity.
  make_room(boxes.size, result);
  Detection* const detections = result.detections.data();
  auto* const anchors = result.extras.anchors.data();
  std::uint8_t* const cut_sides = result.extras.cut_sides.data();
  std::size_t kept = 0;
  for (const hal::Box& found : boxes) {
    Four box = (Four{found.x1, found.y1, found.x2, found.y2} - start) * limit / size;
    box = box > zero ? box : zero;
    box = box < limit ? box : limit;
    if (!has_area(box)) continue;
    if (inner != 0) cut_sides[kept] = static_cast<std::uint8_t>(inner & sides_reached(box, limit, margin));
    if (sources != nullptr) sources->push_back(&found - boxes.first);
    box += origin;
    Detection& detection = detections[kept];
    detection.class_id = found.class_id;
    detection.score = found.score;
    std::memcpy(&detection.x1, &box, sizeof box);
    anchors[kept++] = found.anchor;
  }
  make_room(kept, result);
}

}  // namespace saccade::engine
