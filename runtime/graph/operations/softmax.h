// Softmax along an axis.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

struct Softmax {
  int axis = 1;

  static constexpr const char* kName = "softmax";

  Shape infer(const Operands& in) const {
    in.axis(axis);
    return in.first_of(1);
  }

  void lower(Lowering& to) const { to.emit(hal::Softmax{to.input(0), to.output(0), axis}); }
};

}  // namespace saccade::op
