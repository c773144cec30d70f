// What operations' checks are made of. Each throws InputError, with the fault, unless its rule holds.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "hal/program/common/view.h"

namespace saccade::hal {

constexpr std::int64_t kMaxInt = std::numeric_limits<int>::max();

/// The most bytes in a buffer and elements in a view. Products of it with a batch or a window cannot
/// overflow.
constexpr std::int64_t kMaxSize = std::int64_t{1} << 40;

void require(bool holds, const char* fault);

/// The product, which is at most kMaxSize.
std::int64_t checked_product(const std::vector<std::int64_t>& factors);

/// The view lies inside its buffer, and an INT8 one has its scales.
void check_view(const View& view, const std::vector<Buffer>& buffers);

void check_same_dims(const View& a, const View& b);
void check_axis(const View& view, int axis);
void check_images(const View& input, const View& output);

/// `strided` is the image whose coordinates are multiplied by the strides.
void check_window(const Window& window, const View& strided);

/// For a Conv or a Deconv. Returns the length of each sum.
template <class Op, class Weights>
std::int64_t check_filter(const Op& op, const Weights& weights) {
  const std::int64_t inputs = op.input.dims[1], outputs = op.output.dims[1];
  require(
      op.groups >= 1 && inputs >= 1 && outputs >= 1 && inputs % op.groups == 0 && outputs % op.groups == 0,
      "its groups do not divide its channels");
  const std::int64_t length = checked_product({op.window.height, op.window.width, inputs / op.groups});
  require(length <= kMaxInt, "its window is too large");
  require(weights && static_cast<std::int64_t>(weights->size()) == checked_product({length, outputs}),
          "the number of its weights does not match its shape");
  require(op.bias.empty() || static_cast<std::int64_t>(op.bias.size()) == outputs,
          "it needs a bias for each output channel");
  return length;
}

}  // namespace saccade::hal
