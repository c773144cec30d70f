#include "hal/lower/overlap.h"

#include <algorithm>

namespace saccade::hal::lower {
namespace {

struct Range {
  std::int64_t first, end;
  bool meets(const Range& other) const { return first < other.end && other.first < end; }
};

Range byte_range(const View& view) {
  Range range{view.offset, view.offset + 1};
  for (std::size_t axis = 0; axis < view.dims.size(); ++axis)
    (view.strides[axis] < 0 ? range.first : range.end) += (view.dims[axis] - 1) * view.strides[axis];
  return {range.first * size_of(view.type), range.end * size_of(view.type)};
}

}  // namespace

bool may_overlap(const View& a, const View& b) {
  if (a.buffer != b.buffer || !byte_range(a).meets(byte_range(b))) return false;
  if (a.type != b.type || !is_fast_image(a, 1) || !is_fast_image(b, 1) || a.strides[3] != b.strides[3])
    return true;
  const std::int64_t pixel = a.strides[3];
  const Range x{a.offset % pixel, a.offset % pixel + a.dims[1]},
      y{b.offset % pixel, b.offset % pixel + b.dims[1]};
  return x.end > pixel || y.end > pixel || x.meets(y);
}

std::int64_t first_channel_in(const View& whole, const View& part) {
  if (whole.buffer != part.buffer || whole.type != part.type || !is_fast_image(whole, 1) ||
      !is_fast_image(part, 1) || whole.strides[3] != part.strides[3] || whole.dims[2] != part.dims[2] ||
      whole.dims[3] != part.dims[3])
    return -1;
  const std::int64_t first = part.offset - whole.offset;
  return first >= 0 && first + part.dims[1] <= whole.dims[1] ? first : -1;
}

bool touches(const Views& views, const View& view) {
  return std::any_of(views.begin(), views.end(),
                     [&](const View* other) { return may_overlap(*other, view); });
}

}  // namespace saccade::hal::lower
