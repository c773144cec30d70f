// An object's mask at the model's resolution, and its enlargement to the frame's.
#pragma once

#include <cstdint>
#include <vector>

#include "saccade/detector.h"

namespace saccade::engine {

/// A pixel belongs to the object where these, interpolated bilinearly at its centre, are above 0.
struct MaskGrid {
  int columns = 0, rows = 0;
  float left = 0, top = 0;  ///< The first cell's corner. Like a cell's size, it is in the frame's pixels.
  float cell_width = 1, cell_height = 1;
  std::vector<std::uint16_t> logits;  ///< FP16, row after row.
};

std::vector<std::uint8_t> pixels_of(const InstanceMask& mask);

}  // namespace saccade::engine
