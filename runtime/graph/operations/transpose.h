// Reordering axes.
#pragma once

#include <algorithm>
#include <numeric>

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Output axis i is input axis `order[i]`.
struct Transpose {
  std::vector<int> order;

  static constexpr const char* kName = "transpose";

  Shape infer(const Operands& in) const {
    const Shape& x = in.first_of(1);
    std::vector<int> axes(x.size());
    std::iota(axes.begin(), axes.end(), 0);
    require(std::is_permutation(axes.begin(), axes.end(), order.begin(), order.end()),
            "its order does not name each axis of {} once", to_string(x));
    Shape out;
    for (const int axis : order) out.push_back(x[axis]);
    return out;
  }
};

}  // namespace saccade::op
