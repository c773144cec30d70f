#include "runtime/graph/operations/window.h"

#include <algorithm>

namespace saccade::op {
namespace {

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

std::int64_t window_count(std::int64_t in, std::int64_t span, int stride, Border::Rule rule, int& before,
                          int& after) {
  using Rule = Border::Rule;
  if (rule == Rule::same_upper || rule == Rule::same_lower) {
    const std::int64_t out = ceil_div(in, stride);
    const auto total = static_cast<int>(std::max<std::int64_t>((out - 1) * stride + span - in, 0));
    before = rule == Rule::same_upper ? total / 2 : total - total / 2;
    after = total - before;
    return out;
  }
  const std::int64_t room = in + before + after - span;
  require(room >= (rule == Rule::ceil ? 1 - stride : 0), "a window of {} does not fit an input of {}", span,
          in);
  if (rule == Rule::floor) return room / stride + 1;
  const std::int64_t out = ceil_div(room, stride) + 1;
  return (out - 1) * stride >= in + before ? out - 1 : out;
}

}  // namespace

void check_window(const hal::Window& window, int pad_bottom, int pad_right) {
  for (const int n : {window.height, window.width, window.stride_y, window.stride_x, window.dilation_y,
                      window.dilation_x}) {
    require(n >= 1 && n <= kMaxWindow, "a window's size, stride or dilation of {} is outside 1 to {}", n,
            kMaxWindow);
  }
  for (const int n : {window.pad_top, window.pad_left, pad_bottom, pad_right}) {
    require(n >= -kMaxWindow && n <= kMaxWindow, "a padding of {} is beyond {}", n, kMaxWindow);
  }
}

Shape slide(const Shape& in, std::int64_t channels, hal::Window& window, Border& border) {
  check_window(window, border.pad_bottom, border.pad_right);
  require(std::min({window.pad_top, window.pad_left, border.pad_bottom, border.pad_right}) >= 0,
          "its padding is negative");
  return {in[0], channels,
          window_count(in[2], extent(window.height, window.dilation_y), window.stride_y, border.rule,
                       window.pad_top, border.pad_bottom),
          window_count(in[3], extent(window.width, window.dilation_x), window.stride_x, border.rule,
                       window.pad_left, border.pad_right)};
}

}  // namespace saccade::op
