// Local response normalisation, across channels.
#pragma once

#include "runtime/graph/operations/window.h"

namespace saccade::op {

struct LocalResponseNorm {
  int size = 5;
  float alpha = 1, beta = 0.75F, bias = 1;

  static constexpr const char* kName = "lrn";

  Shape infer(const Operands& in) const {
    require(size >= 1 && size <= kMaxWindow, "its size is {}", size);
    in.axis(1);
    return in.first_of(1);
  }

  void lower(Lowering& to) const {
    to.emit(hal::LocalResponseNorm{to.input(0), to.output(0), size, alpha, beta, bias});
  }
};

}  // namespace saccade::op
