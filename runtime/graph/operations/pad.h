// Padding with one number.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Constant padding, with one entry for each axis, none negative. (Reflection is Slices and a Concat.)
struct Pad {
  Shape before, after;
  float value = 0;

  static constexpr const char* kName = "pad";

  Shape infer(const Operands& in) const {
    Shape out = in.first_of(1);
    require(before.size() == out.size() && after.size() == out.size(), "its pads do not fit {}",
            to_string(out));
    for (std::size_t i = 0; i < out.size(); ++i) {
      for (const std::int64_t n : {before[i], after[i]}) {
        require(n >= 0 && n <= kMaxElements, "it pads by {}", n);
        out[i] += n;
      }
    }
    return out;
  }
};

}  // namespace saccade::op
