// What fills one place of a batch: a rectangle of a frame.
#pragma once

#include <utility>

#include "saccade/frame.h"

namespace saccade::hal {

/// A rectangle of a frame's upright picture, in pixels.
struct Region {
  int x = 0, y = 0, width = 0, height = 0;
  float pixel_aspect = 1;  ///< A pixel's width over its height. A letterbox keeps the shape that is shown.
};

inline Region whole(const Frame& frame) { return {0, 0, frame.upright_width(), frame.upright_height()}; }

/// Tiles, a region of interest and crops are all slots that read one frame in place. A region is read as if
/// it were a picture of its own: resizing repeats its edges, and never sees the pixels beyond them. One that
/// starts at an odd row or column of a YUV frame keeps the frame's chroma siting.
struct Slot {
  Slot(Frame all) : frame(std::move(all)), region(whole(frame)) {}
  /// `part` must not be empty, and must lie inside the picture.
  Slot(Frame source, const Region& part) : frame(std::move(source)), region(part) {}

  Frame frame;
  Region region;
};

}  // namespace saccade::hal
