// Draws what a detection carries: its mask, its keypoints, or its oriented box.
#pragma once

#include "pipelines/drawing/text.h"
#include "saccade/detector.h"

namespace saccade::drawing {

/// Takes a frame's pixels, and draws on a picture of the whole frame at any size.
class ShapePainter {
 public:
  ShapePainter(Image& image, int frame_width, int frame_height, int thickness);

  void tint(const InstanceMask& mask, Colour colour);
  /// Those that are likely to be visible; and for COCO's 17, the limbs between them.
  void mark(const std::vector<Keypoint>& points, Colour colour);
  void outline(const OrientedBox& corners, Colour colour);

 private:
  /// With round ends.
  void line(Corner from, Corner to, float radius, Colour colour);

  Image& image_;
  float scale_x_, scale_y_, thickness_;
};

}  // namespace saccade::drawing
