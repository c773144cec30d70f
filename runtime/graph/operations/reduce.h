// Sums and extremes along axes.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// The reduced axes stay, with size 1.
struct Reduce {
  hal::Reduce::Kind kind = hal::Reduce::Kind::sum;
  std::vector<int> axes;

  static constexpr const char* kName = "reduce";

  Shape infer(const Operands& in) const {
    Shape out = in.first_of(1);
    for (const int axis : axes) out[in.axis(axis)] = 1;
    return out;
  }

  void lower(Lowering& to) const { to.emit(hal::Reduce{to.input(0), to.output(0), kind}); }
};

}  // namespace saccade::op
