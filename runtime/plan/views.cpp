#include "runtime/plan/views.h"

#include <algorithm>

namespace saccade::plan::views {
namespace {

/// The entries that a span picks, unless one entry stands for all.
template <class Number>
std::vector<Number> pick(const std::vector<Number>& numbers, const Span& span) {
  if (numbers.size() <= 1) return numbers;
  std::vector<Number> picked;
  for (std::int64_t i = 0; i < span.count; ++i) picked.push_back(numbers[span.first + i * span.step]);
  return picked;
}

/// Axes that step through memory as a single one would.
struct Run {
  std::int64_t size, stride;
};

/// The outermost comes first.
std::vector<Run> runs_of(const hal::View& view) {
  std::vector<Run> runs;
  for (std::size_t axis = 0; axis < view.dims.size(); ++axis) {
    const Run run{view.dims[axis], view.strides[axis]};
    if (run.size == 1) continue;
    if (!runs.empty() && runs.back().stride == run.size * run.stride)
      runs.back() = {runs.back().size * run.size, run.stride};
    else
      runs.push_back(run);
  }
  return runs;
}

}  // namespace

hal::View dense(const Shape& dims, hal::Type type) {
  hal::View view;
  view.type = type;
  view.dims = dims.empty() ? Shape{1} : dims;
  view.strides.assign(view.dims.size(), 1);
  for (std::size_t axis = view.dims.size() - 1; axis > 0; --axis)
    view.strides[axis - 1] = view.strides[axis] * view.dims[axis];
  return view;
}

hal::View channels_last(hal::View like, std::int64_t pixel_stride) {
  like.offset = 0;
  like.strides = {like.dims[2] * like.dims[3] * pixel_stride, 1, like.dims[3] * pixel_stride, pixel_stride};
  return like;
}

bool has_channel_scales(const hal::View& view) { return view.scale.size() > 1 || view.zero_point.size() > 1; }

bool identical(const hal::View& a, const hal::View& b) {
  return a.buffer == b.buffer && a.offset == b.offset && a.dims == b.dims && a.strides == b.strides &&
         hal::same_encoding(a, b);
}

hal::View narrow(hal::View view, int axis, const Span& span) {
  view.offset += span.first * view.strides[axis];
  if (span.count > 1) view.strides[axis] *= span.step;
  view.dims[axis] = span.count;
  if (axis == 1) {
    view.scale = pick(view.scale, span);
    view.zero_point = pick(view.zero_point, span);
  }
  return view;
}

hal::View slice(hal::View view, const op::Slice& slice) {
  for (const op::Slice::Range& range : slice.ranges)
    view = narrow(view, range.axis, slice_span(range, view.dims[range.axis]));
  return view;
}

std::optional<hal::View> transpose(const hal::View& view, const std::vector<int>& order) {
  if (has_channel_scales(view) && order[1] != 1) return std::nullopt;
  hal::View result = view;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    result.dims[axis] = view.dims[order[axis]];
    result.strides[axis] = view.strides[order[axis]];
  }
  return result;
}

std::optional<hal::View> broadcast(const hal::View& view, const Shape& dims) {
  const std::size_t added = dims.size() - view.dims.size();
  if (has_channel_scales(view) && added != 0) return std::nullopt;
  hal::View result = view;
  result.dims = dims;
  result.strides.assign(dims.size(), 0);
  for (std::size_t axis = 0; axis < view.dims.size(); ++axis)
    if (view.dims[axis] == dims[added + axis]) result.strides[added + axis] = view.strides[axis];
  return result;
}

std::optional<hal::View> reshape(const hal::View& view, const Shape& dims) {
  if (dims == view.dims) return view;
  if (has_channel_scales(view) && (dims.size() < 2 || dims[0] != view.dims[0] || dims[1] != view.dims[1]))
    return std::nullopt;
  hal::View result = view;
  result.dims = dims;
  result.strides.assign(dims.size(), 1);
  std::vector<Run> runs = runs_of(view);
  std::int64_t extent = 1;  // the stride of an axis of size 1 is free: this one keeps images looking dense
  for (std::size_t axis = dims.size(); axis-- > 0;) {
    result.strides[axis] = runs.empty() ? extent : runs.back().stride;
    if (dims[axis] <= 1) continue;
    if (runs.empty() || runs.back().size % dims[axis] != 0) return std::nullopt;
    Run& run = runs.back();
    run = {run.size / dims[axis], run.stride * dims[axis]};
    extent = std::max(extent, run.stride);
    if (run.size == 1) runs.pop_back();
  }
  return result;
}

}  // namespace saccade::plan::views
