// Joining along an axis.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// One input or more.
struct Concat {
  int axis = 1;

  static constexpr const char* kName = "concat";

  Shape infer(const Operands& in) const {
    Shape out = in[0];
    in.axis(axis);
    for (std::size_t i = 1; i < in.size(); ++i) {
      Shape part = in[i];
      if (part.size() == out.size()) part[axis] = out[axis];
      require(part == out, "it cannot join {} and {} along axis {}", to_string(in[0]), to_string(in[i]),
              axis);
      out[axis] += in[i][axis];
    }
    return out;
  }
};

}  // namespace saccade::op
