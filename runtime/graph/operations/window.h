// What the operations that slide a window have in common.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Of a window's sizes, strides, pads and dilations: their products then fit an int.
constexpr int kMaxWindow = 1 << 15;

/// Where a window stops. hal::Window has the leading padding, and with this it gives the output's size.
struct Border {
  enum class Rule {
    floor,  ///< out = floor((in + padding - extent) / stride) + 1
    ceil,   ///< Rounds up, but drops a last window that would start beyond the image.
    /// out = ceil(in / stride). Shape inference rewrites all four pads; an odd cell goes last (upper) or
    /// first.
    same_upper,
    same_lower,
  };
  int pad_bottom = 0, pad_right = 0;
  Rule rule = Rule::floor;
};

inline std::int64_t extent(int size, int dilation) { return std::int64_t{size - 1} * dilation + 1; }

void check_window(const hal::Window& window, int pad_bottom, int pad_right);

/// The output's shape. It settles the pads that the border's rule leaves open.
Shape slide(const Shape& in, std::int64_t channels, hal::Window& window, Border& border);

/// Checks the filters of a convolution of either direction, and returns how many weights they hold.
template <class Filters>
std::size_t check_filters(const Filters& conv, std::int64_t channels) {
  require(
      conv.filters >= 1 && conv.groups >= 1 && conv.filters % conv.groups == 0 && channels % conv.groups == 0,
      "{} groups do not divide {} input channels and {} filters", conv.groups, channels, conv.filters);
  const Shape weights{conv.filters, conv.window.height, conv.window.width, channels / conv.groups};
  check_shape(weights);
  const auto count = static_cast<std::size_t>(element_count(weights));
  require(!conv.weights || conv.weights->size() == count, "it has {} weights, but its input calls for {}",
          conv.weights ? conv.weights->size() : 0, count);
  return count;
}

}  // namespace saccade::op
