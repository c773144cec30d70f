// Regrouping axes.
#pragma once

#include <algorithm>

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// The same numbers in the same row-major order. The special dims let a graph take another input size.
struct Reshape {
  static constexpr std::int64_t kKeep = 0;      ///< The input's dim at this position.
  static constexpr std::int64_t kRest = -1;     ///< Whatever is left; at most one.
  static constexpr std::int64_t kRows = -2;     ///< ceil(height of the graph's first input / `stride`)
  static constexpr std::int64_t kColumns = -3;  ///< ceil(its width / `stride`)
  Shape dims;
  int stride = 1;

  static constexpr const char* kName = "reshape";

  Shape infer(const Operands& in) const {
    const Shape& x = in.first_of(1);
    Shape out = dims;
    std::int64_t* rest = nullptr;
    for (std::size_t i = 0; i < out.size(); ++i) {
      if (out[i] == kKeep) {
        out[i] = x[in.axis(static_cast<int>(i))];
      } else if (out[i] == kRows || out[i] == kColumns) {
        out[i] = in.grid(out[i] == kRows ? 2 : 3, stride);
      } else if (out[i] == kRest && rest == nullptr) {
        rest = &out[i];
        *rest = 1;
      }
    }
    const std::int64_t known = element_count(out);
    if (rest != nullptr && known > 0) *rest = std::max<std::int64_t>(element_count(x) / known, 1);
    require(element_count(out) == element_count(x), "it cannot reshape {} to {}", to_string(x),
            to_string(out));
    return out;
  }
};

}  // namespace saccade::op
