#include "runtime/graph/operations/slice.h"

#include <algorithm>
#include <cstdlib>

namespace saccade {

Shape op::Slice::infer(const Operands& in) const {
  Shape out = in.first_of(1);
  std::vector<bool> named(out.size());
  for (const Range& range : ranges) {
    const std::size_t axis = in.axis(range.axis);
    require(range.step != 0 && !named[axis], "its range on axis {} has no step, or is given twice", axis);
    named[axis] = true;
    out[axis] = slice_span(range, out[axis]).count;
  }
  return out;
}

Span slice_span(const op::Slice::Range& range, std::int64_t size) {
  const bool forwards = range.step > 0;
  const auto place = [&](std::int64_t at) {
    if (at < 0) at += size;
    return forwards ? std::clamp<std::int64_t>(at, 0, size) : std::clamp<std::int64_t>(at, -1, size - 1);
  };
  const std::int64_t first = place(range.start);
  const std::int64_t length = forwards ? place(range.end) - first : first - place(range.end);
  const std::int64_t step = std::clamp(range.step, -size - 1, size + 1);
  return {first, length > 0 ? (length - 1) / std::abs(step) + 1 : 0, step};
}

}  // namespace saccade
