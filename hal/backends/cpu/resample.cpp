// Pools and nearest-neighbour resizes.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "hal/backends/cpu/plan.h"
#include "hal/backends/cpu/sliding_window.h"

namespace saccade::hal::cpu {
namespace {

/// The fewest cells, in any window along one axis, that lie from `low` up to but not including `high`.
int fewest_cells(std::int64_t outputs, int size, int stride, int dilation, int pad, std::int64_t low,
                 std::int64_t high) {
  int fewest = size;
  for (std::int64_t output = 0; output < outputs; ++output) {
    int cells = 0;
    for (std::int64_t i = 0, at = output * stride - pad; i < size; ++i, at += dilation)
      cells += at >= low && at < high;
    fewest = std::min(fewest, cells);
  }
  return fewest;
}

/// The fewest cells of any window in the image, or else in the image and its stated padding.
int fewest_cells(const Pool& op, bool padded) {
  const Window& w = op.window;
  const std::int64_t low = padded ? std::numeric_limits<int>::min() : 0;
  return fewest_cells(op.output.dims[2], w.height, w.stride_y, w.dilation_y, w.pad_top, low,
                      op.input.dims[2] + (padded ? op.pad_bottom : 0)) *
         fewest_cells(op.output.dims[3], w.width, w.stride_x, w.dilation_x, w.pad_left, low,
                      op.input.dims[3] + (padded ? op.pad_right : 0));
}

bool all_whole(const std::vector<float>& coordinates) {
  return std::all_of(coordinates.begin(), coordinates.end(), [](float at) { return at == std::floor(at); });
}

}  // namespace

Plan plan(const Pool& op, const Kernels& kernels, const host::Context& context) {
  if (!is_pixel_matrix(op.input) || !is_pixel_matrix(op.output) || !can_slide(op.input, op.output, op.window))
    return {};
  if (op.kind == PoolKind::max) {
    if (fewest_cells(op, false) == 0) return {};
    const SlidingWindow sliding =
        channelwise_window(op.input, op.output, op.window, kernels.maximum, -INFINITY, kernels);
    return host::Launch{plan_sliding_window(sliding, kernels, context), "max", ""};
  }
  const int cells = op.window.height * op.window.width;
  if (fewest_cells(op, op.kind == PoolKind::average_padded) != cells) return {};  // The divisor varies.
  SlidingWindow sliding = channelwise_window(op.input, op.output, op.window, kernels.sum, 0, kernels);
  sliding.multiplier.assign(op.output.dims[1], 1.F / static_cast<float>(cells));
  return host::Launch{plan_sliding_window(sliding, kernels, context), "average", ""};
}

Plan plan(const Resize& op, const Kernels& kernels, const host::Context& context) {
  if (!is_pixel_matrix(op.input) || !is_pixel_matrix(op.output) || !all_whole(op.source_y) ||
      !all_whole(op.source_x))
    return {};
  const auto run = [&pool = context.pool, input = pixel_matrix(op.input, context.memory),
                    output = pixel_matrix(op.output, context.memory), rows = op.source_y,
                    columns = op.source_x, width = op.input.dims[3],
                    channels = static_cast<int>(op.input.dims[1]),
                    bytes =
                        same_encoding(op.input, op.output) ? op.input.dims[1] * size_of(op.input.type) : 0,
                    convert = kernels.map](host::Sample& sample) {
    pool.run_ranges(
        static_cast<std::int64_t>(rows.size()), 1, [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
          Map map{Map::Op::first, input.at(sample.index), {}, output.at(sample.index)};
          char* const origin = map.a.data;
          map.output.data += begin * static_cast<std::int64_t>(columns.size()) * map.output.row;
          for (std::int64_t y = begin; y < end; ++y) {
            for (const float x : columns) {
              map.a.data =
                  origin +
                  (static_cast<std::int64_t>(rows[y]) * width + static_cast<std::int64_t>(x)) * map.a.row;
              if (bytes > 0) {
                std::memcpy(map.output.data, map.a.data, bytes);
              } else {
                convert(map, {0, 1, 0, channels});
              }
              map.output.data += map.output.row;
            }
          }
        });
  };
  return host::Launch{run, "nearest", ""};
}

}  // namespace saccade::hal::cpu
