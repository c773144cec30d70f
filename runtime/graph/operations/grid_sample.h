// Reading images at the places that a grid gives.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Inputs: the images, then the grid.
struct GridSample {
  bool nearest = false, clamped = false, align_corners = false;

  static constexpr const char* kName = "grid_sample";

  Shape infer(const Operands& in) const {
    const Shape &images = in.image(2), &grid = in[1];
    require(grid.size() == 4 && grid[0] == images[0] && grid[3] == 2, "a grid of {} does not fit {}",
            to_string(grid), to_string(images));
    return {images[0], images[1], grid[1], grid[2]};
  }

  void lower(Lowering& to) const {
    to.emit(hal::GridSample{to.input(0), to.input(1), to.output(0), nearest, clamped, align_corners});
  }
};

}  // namespace saccade::op
