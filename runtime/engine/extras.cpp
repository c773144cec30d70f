#include "runtime/engine/extras.h"

#include <algorithm>
#include <cmath>

#include "runtime/engine/masks.h"

namespace saccade::engine {
namespace {

class ToFrame {
 public:
  ToFrame(const hal::Placement& placement, const hal::Region& region)
      : scale_x_(static_cast<float>(region.width) / static_cast<float>(placement.width)),
        scale_y_(static_cast<float>(region.height) / static_cast<float>(placement.height)),
        shift_x_(static_cast<float>(region.x) - static_cast<float>(placement.x) * scale_x_),
        shift_y_(static_cast<float>(region.y) - static_cast<float>(placement.y) * scale_y_) {}

  float width(float pixels) const { return pixels * scale_x_; }
  float height(float pixels) const { return pixels * scale_y_; }
  float x(float place) const { return width(place) + shift_x_; }
  float y(float place) const { return height(place) + shift_y_; }

 private:
  float scale_x_, scale_y_, shift_x_, shift_y_;
};

OrientedBox corners_of(const hal::TurnedBox& box) {
  const auto corner = [&](float along, float across) {
    const float u = along * std::abs(box.width), v = across * std::abs(box.height);
    return Corner{box.x + u * box.cosine - v * box.sine, box.y + u * box.sine + v * box.cosine};
  };
  return {corner(-0.5F, -0.5F), corner(0.5F, -0.5F), corner(0.5F, 0.5F), corner(-0.5F, 0.5F)};
}

void enclose(const OrientedBox& corners, hal::Box& box) {
  std::tie(box.x1, box.x2) = std::minmax({corners[0].x, corners[1].x, corners[2].x, corners[3].x});
  std::tie(box.y1, box.y2) = std::minmax({corners[0].y, corners[1].y, corners[2].y, corners[3].y});
}

/// It has the pixels whose centres are in the box.
InstanceMask mask_of(const hal::SampleResult& sample, const hal::MaskWindow& window, const Detection& box,
                     const ToFrame& to_frame) {
  const auto logits = sample.mask_logits.begin() + window.first;
  MaskGrid grid{window.columns,
                window.rows,
                to_frame.x(static_cast<float>(window.column) * sample.mask_stride_x),
                to_frame.y(static_cast<float>(window.row) * sample.mask_stride_y),
                to_frame.width(sample.mask_stride_x),
                to_frame.height(sample.mask_stride_y),
                {logits, logits + window.cells()}};
  const auto edge = [](float place) { return static_cast<int>(std::lround(place)); };
  return {edge(box.x1), edge(box.y1), edge(box.x2) - edge(box.x1), edge(box.y2) - edge(box.y1),
          std::make_shared<const MaskGrid>(std::move(grid))};
}

}  // namespace

void place_instances(const hal::SampleResult& sample, hal::BoxSpan boxes, const hal::Placement& placement,
                     const Crop& crop, Result& result) {
  if (sample.turned.empty() && sample.keypoints.empty() && sample.mask_windows.empty())
    return place_boxes(boxes, placement, crop, result);
  std::vector<hal::Box> upright(boxes.begin(), boxes.end());
  for (std::size_t i = 0; i < boxes.size && !sample.turned.empty(); ++i)
    enclose(corners_of(sample.turned[i]), upright[i]);
  std::vector<std::size_t> sources;
  place_boxes({upright.data(), upright.size()}, placement, crop, result, &sources);

  const ToFrame to_frame(placement, crop.region);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const std::size_t source = sources[i];
    if (!sample.mask_windows.empty())
      result.masks.push_back(mask_of(sample, sample.mask_windows[source], result.detections[i], to_frame));
    if (!sample.turned.empty())
      for (Corner& corner : result.corners.emplace_back(corners_of(sample.turned[source])))
        corner = {to_frame.x(corner.x), to_frame.y(corner.y)};
    if (sample.keypoints.empty()) continue;
    std::vector<Keypoint>& points = result.keypoints.emplace_back(sample.keypoints_each);
    const hal::Landmark* found = &sample.keypoints[source * points.size()];
    std::transform(found, found + points.size(), points.begin(), [&](const hal::Landmark& point) {
      return Keypoint{to_frame.x(point.x), to_frame.y(point.y), point.score};
    });
  }
}

}  // namespace saccade::engine
