// The largest or smallest values along an axis.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Outputs: the values, then their indices.
struct TopK {
  int axis = 0;
  std::int64_t k = 1;
  bool largest = true;

  static constexpr const char* kName = "top_k";

  Shape infer(const Operands& in) const {
    Shape out = in.first_of(1);
    require(k <= out[in.axis(axis)], "it takes the best {} of {}", k, out[in.axis(axis)]);
    out[axis] = k;
    return out;
  }

  void lower(Lowering& to) const {
    to.emit(hal::TopK{to.input(0), to.output(0), to.output(1), axis, largest});
  }
};

}  // namespace saccade::op
