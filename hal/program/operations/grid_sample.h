// Reading images at the places that a grid gives.
#pragma once

#include <string>
#include <vector>

#include "hal/portable/bilinear.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// `grid` is N x rows x columns x 2: for each output pixel, x and y from -1 to 1 across the input.
struct GridSample {
  View input, grid, output;
  bool nearest = false;        ///< Otherwise bilinear.
  bool clamped = false;        ///< What lies outside reads as the edge, and not as 0.
  bool align_corners = false;  ///< -1 and 1 are the centres of the outer cells, and not their edges.

  std::string name() const { return "grid_sample_" + to_string(output.type); }
  Views inputs() const { return {&input, &grid}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    check_images(input, output);
    require(input.dims[1] == output.dims[1] &&
                grid.dims == std::vector<std::int64_t>{output.dims[0], output.dims[2], output.dims[3], 2},
            "its grid does not fit its images");
    const std::int64_t cells = checked_product({input.dims[2], input.dims[3]});
    require(cells >= 1 && cells < kMaxInt / 2, "its input is empty, or too large");
  }

  Bound<GridSampleKernel> bind(Binder& binder) const {
    auto kernel = image_kernel<GridSampleKernel>(*this, binder);
    kernel.grid = bind_tensor(grid, binder);
    kernel.nearest = nearest;
    kernel.clamped = clamped;
    kernel.align_corners = align_corners;
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
