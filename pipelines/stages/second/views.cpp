#include "pipelines/stages/second/views.h"

#include <algorithm>

#include "runtime/engine/box_geometry.h"
#include "runtime/engine/masks.h"

namespace saccade::second {
namespace {

/// One axis of the change from one box to another.
struct Stretch {
  Stretch(float from_start, float from_end, float to_start, float to_end)
      : scale((to_end - to_start) / (from_end - from_start)), shift(to_start - from_start * scale) {}

  float operator()(float position) const { return position * scale + shift; }

  float scale, shift;
};

}  // namespace

float quality_of_view(const FrameResult& frame, const std::vector<std::int64_t>& track_ids,
                      std::size_t position) {
  const Detection& box = frame.detections[position];
  float covered = 0;
  for (std::size_t i = 0; i < frame.detections.size(); ++i)
    // What stands lower in the picture is nearer.
    if (track_ids[i] != track_ids[position] && frame.detections[i].y2 > box.y2)
      covered = std::max(covered, engine::share_inside(box, frame.detections[i]));
  const Detection inside = engine::box_of({1, 1, frame.width - 2, frame.height - 2});
  const bool at_edge = box.x1 < inside.x1 || box.y1 < inside.y1 || box.x2 > inside.x2 || box.y2 > inside.y2;
  return area_of(box) * box.score * (1 - covered) * (at_edge ? 0.5F : 1);
}

void move_with(const Detection& from, const Detection& to, Instances& parts, int width, int height) {
  const Stretch across(from.x1, from.x2, to.x1, to.x2), down(from.y1, from.y2, to.y1, to.y2);
  if (across.scale == 1 && across.shift == 0 && down.scale == 1 && down.shift == 0) return;
  const auto moved = [&](const Detection& box) {
    return engine::clipped(
        {box.class_id, box.score, across(box.x1), down(box.y1), across(box.x2), down(box.y2)},
        engine::box_of({0, 0, width, height}));
  };
  for (Detection& box : parts.detections) box = moved(box);
  for (std::vector<Keypoint>& points : parts.keypoints)
    for (Keypoint& point : points) point = {across(point.x), down(point.y), point.score};
  for (OrientedBox& corners : parts.corners)
    for (Corner& corner : corners) corner = {across(corner.x), down(corner.y)};
  for (InstanceMask& mask : parts.masks) {
    if (!mask.grid) continue;
    engine::MaskGrid grid = *mask.grid;
    grid.left = across(grid.left);
    grid.top = down(grid.top);
    grid.cell_width *= across.scale;
    grid.cell_height *= down.scale;
    const hal::Region area =
        engine::region_of(moved(engine::box_of({mask.x, mask.y, mask.width, mask.height})), width, height);
    mask = {area.x, area.y, area.width, area.height,
            std::make_shared<const engine::MaskGrid>(std::move(grid))};
  }
}

}  // namespace saccade::second
