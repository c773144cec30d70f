// The gradient of pooling. Only the gradient pass makes one.
#pragma once

#include "runtime/graph/operations/window.h"

namespace saccade::op {

/// Inputs: what a Pool with these attributes read, and then the gradient to its output.
struct PoolGradient {
  hal::Pool::Kind kind = hal::Pool::Kind::max;
  hal::Window window;
  Border border;

  static constexpr const char* kName = "pool_gradient";

  Shape infer(const Operands& in) {
    const Shape& x = in.image(2);
    require(in[1] == slide(x, x[1], window, border), "{} does not pool to {}", to_string(x),
            to_string(in[1]));
    return x;
  }

  void lower(Lowering& to) const {
    to.emit(hal::PoolGradient{to.image(0), to.image(1), to.output(0), kind, window, border.pad_bottom,
                              border.pad_right});
  }
};

}  // namespace saccade::op
