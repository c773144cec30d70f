// Nearest and bilinear resizing.
#pragma once

#include <string>
#include <vector>

#include "hal/portable/windowed.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// Each output row and column names its coordinate in the input, already within the image. A whole number
/// copies that cell, and a fraction interpolates linearly.
struct Resize {
  View input, output;
  std::vector<float> source_y, source_x;

  std::string name() const { return "resize_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    check_images(input, output);
    require(input.dims[1] == output.dims[1], "its input and output differ in channels");
    for (const int axis : {2, 3}) {
      const std::vector<float>& source = axis == 2 ? source_y : source_x;
      require(static_cast<std::int64_t>(source.size()) == output.dims[axis],
              "it needs a coordinate for each row and column");
      for (const double at : source)
        require(at >= 0 && at <= static_cast<double>(input.dims[axis] - 1),
                "a coordinate is outside its input");
    }
  }

  Bound<ResizeKernel> bind(Binder& binder) const {
    auto kernel = image_kernel<ResizeKernel>(*this, binder);
    kernel.source_y = binder.place(source_y);
    kernel.source_x = binder.place(source_x);
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
