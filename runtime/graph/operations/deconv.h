// Transposed convolution.
#pragma once

#include "runtime/graph/operations/window.h"

namespace saccade::op {

/// out = stride * (in - 1) + extent - leading pad - trailing pad. Output padding is a negative trailing pad.
struct Deconv {
  int filters = 0;
  int groups = 1;
  hal::Window window;
  int pad_bottom = 0, pad_right = 0;
  Floats weights;  ///< Laid out as Conv's.
  std::vector<float> bias;
  hal::Activation activation;

  static constexpr const char* kName = "deconv";

  Shape infer(const Operands& in) const {
    const Shape& x = in.image(1);
    const hal::Window& w = window;
    check_window(w, pad_bottom, pad_right);
    check_filters(*this, x[1]);
    require(bias.size() == static_cast<std::size_t>(filters), "it has {} biases for {} filters", bias.size(),
            filters);
    return {x[0], filters, (x[2] - 1) * w.stride_y + extent(w.height, w.dilation_y) - w.pad_top - pad_bottom,
            (x[3] - 1) * w.stride_x + extent(w.width, w.dilation_x) - w.pad_left - pad_right};
  }

  std::int64_t multiplies(const Operands& in, const Shape& /*out*/) const {
    return element_count(in[0]) * window.height * window.width * (filters / groups);
  }
};

}  // namespace saccade::op
