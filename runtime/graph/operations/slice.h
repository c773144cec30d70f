// Ranges along axes.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// As Python's [start:end:step]: negative positions count from the end, and all are clamped. `slice_span`
/// resolves one. With one step-1 range on axis 1 this is a split.
struct Slice {
  static constexpr std::int64_t kEnd = std::int64_t{1} << 40;  ///< -kEnd is the end for a negative step.
  struct Range {
    int axis = 1;
    std::int64_t start = 0, end = kEnd, step = 1;
  };
  std::vector<Range> ranges;  ///< Axes that are not named stay whole.

  static constexpr const char* kName = "slice";

  Shape infer(const Operands& in) const;
};

}  // namespace saccade::op

namespace saccade {

struct Span {
  std::int64_t first = 0, count = 0, step = 1;
};
Span slice_span(const op::Slice::Range& range, std::int64_t size);

}  // namespace saccade
