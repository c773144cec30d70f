// Pooling over a window.
#pragma once

#include "runtime/graph/operations/window.h"

namespace saccade::op {

/// Global pooling is a Reduce.
struct Pool {
  hal::Pool::Kind kind = hal::Pool::Kind::max;
  hal::Window window;
  Border border;

  static constexpr const char* kName = "pool";

  Shape infer(const Operands& in) {
    const Shape& x = in.image(1);
    return slide(x, x[1], window, border);
  }

  void lower(Lowering& to) const {
    to.emit(hal::Pool{to.image(0), to.output(0), kind, window, border.pad_bottom, border.pad_right});
  }
};

}  // namespace saccade::op
