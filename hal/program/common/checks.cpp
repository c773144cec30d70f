#include "hal/program/common/checks.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "saccade/error.h"

namespace saccade::hal {
namespace {

void check_encoding(const View& view) {
  const auto fits = [&](std::size_t size) {
    return size == 1 || (size > 1 && view.dims.size() > 1 && static_cast<std::int64_t>(size) == view.dims[1]);
  };
  require(fits(view.scale.size()) && fits(view.zero_point.size()),
          "an INT8 tensor needs one scale and zero point, or one for each channel");
  for (const float scale : view.scale)
    require(std::isnormal(scale) && scale > 0, "an INT8 scale is not a positive number");
}

}  // namespace

void require(bool holds, const char* fault) {
  if (!holds) throw InputError(fault);
}

std::int64_t checked_product(const std::vector<std::int64_t>& factors) {
  std::int64_t product = 1;
  for (const std::int64_t factor : factors)
    require(!__builtin_mul_overflow(product, factor, &product) && product <= kMaxSize,
            "a tensor is too large");
  return product;
}

void check_view(const View& view, const std::vector<Buffer>& buffers) {
  require(view.buffer >= 0 && view.buffer < static_cast<int>(buffers.size()), "a tensor has no buffer");
  require(view.dims.size() <= kMaxRank, "a tensor has more than 6 dimensions");
  require(view.dims.size() == view.strides.size(), "a tensor's dims and strides differ in number");
  for (const std::int64_t dim : view.dims) require(dim >= 0 && dim <= kMaxInt, "a dimension is out of range");
  if (view.type == Type::i8) check_encoding(view);
  if (checked_product(view.dims) == 0) return;

  require(view.offset >= 0 && view.offset <= kMaxSize, "a tensor lies outside its buffer");
  std::int64_t lowest = view.offset, highest = view.offset;
  for (std::size_t axis = 0; axis < view.dims.size(); ++axis) {
    const std::int64_t stride = view.strides[axis];
    require(stride >= -kMaxSize && stride <= kMaxSize, "a tensor is too large");
    const std::int64_t reach = checked_product({std::abs(stride), view.dims[axis] - 1});
    if (stride < 0) {
      lowest -= reach;
    } else {
      highest += reach;
    }
  }
  require(lowest >= 0 && (highest + 1) * size_of(view.type) <= buffers[view.buffer].bytes,
          "a tensor lies outside its buffer");
}

void check_same_dims(const View& a, const View& b) {
  require(a.dims == b.dims, "its tensors' shapes differ");
}

void check_axis(const View& view, int axis) {
  require(axis >= 0 && axis < static_cast<int>(view.dims.size()), "its axis is out of range");
}

void check_images(const View& input, const View& output) {
  require(input.dims.size() == 4 && output.dims.size() == 4 && input.dims[0] == output.dims[0],
          "its input and output must be images of 4 dimensions, with the same first one");
}

void check_window(const Window& w, const View& strided) {
  require(std::min({w.height, w.width, w.stride_y, w.stride_x, w.dilation_y, w.dilation_x}) >= 1,
          "a window's size, stride and dilation must be positive");
  const auto fits = [](std::int64_t cells, std::int64_t stride, std::int64_t size, std::int64_t dilation,
                       std::int64_t pad) {
    return cells * stride < kMaxInt / 4 && size * dilation < kMaxInt / 4 && std::abs(pad) < kMaxInt / 4;
  };
  require(fits(strided.dims[2], w.stride_y, w.height, w.dilation_y, w.pad_top) &&
              fits(strided.dims[3], w.stride_x, w.width, w.dilation_x, w.pad_left) &&
              std::int64_t{w.height} * w.width <= kMaxInt,
          "its window is too large");
}

}  // namespace saccade::hal
