// A 3x3 layer's transformed weights, and its launch.
#include <array>

#include "hal/backends/cuda/epilogue.h"
#include "hal/backends/cuda/kernels/winograd.h"
#include "hal/portable/tensor.h"

namespace saccade::hal::cuda {
namespace {

/// G times three numbers.
std::array<float, 4> spread_taps(float a, float b, float c) {
  return {a, 0.5F * (a + b + c), 0.5F * (a - b + c), c};
}

std::size_t transformed_count(const ConvShape& shape) {
  return std::size_t{kWinogradPlaces} * ceil_div(shape.channels, kWinogradFilters) * kWinogradFilters *
         ceil_div(shape.channel_bytes / 2, kWinogradChunk) * kWinogradChunk;
}

/// The layout of WinogradParams::weights.
std::vector<std::uint16_t> transform_weights(const Conv& conv, const ConvShape& shape) {
  const std::size_t inputs = shape.channel_bytes / 2, groups = ceil_div(shape.channels, kWinogradFilters);
  std::vector<std::uint16_t> packed(transformed_count(shape));
  for (std::size_t group = 0; group < groups; ++group)
    for (std::size_t channel = 0; channel < inputs; ++channel) {
      std::uint16_t* first = &packed[group * (packed.size() / groups) +
                                     (channel / 2 * kWinogradPlaces * 2 + channel % 2) * kWinogradFilters];
      for (int index = 0; index < kWinogradFilters; ++index) {
        const std::size_t filter = group * kWinogradFilters + winograd_filter(index);
        if (filter >= static_cast<std::size_t>(shape.channels)) continue;
        const auto tap = [&](int place) { return (*conv.weights)[(filter * 9 + place) * inputs + channel]; };
        const std::array<float, 4> rows[] = {spread_taps(tap(0), tap(1), tap(2)),
                                             spread_taps(tap(3), tap(4), tap(5)),
                                             spread_taps(tap(6), tap(7), tap(8))};
        for (std::size_t x = 0; x < 4; ++x) {
          const std::array<float, 4> column = spread_taps(rows[0][x], rows[1][x], rows[2][x]);
          for (std::size_t y = 0; y < 4; ++y)
            first[(4 * y + x) * 2 * kWinogradFilters + index] = float_to_half(column[y]);
        }
      }
    }
  return packed;
}

}  // namespace

std::optional<Task> winograd_task(const FusedConv& fused, const ConvShape& shape, const Gpu& gpu) {
  const Window& w = shape.window;
  const int inputs = shape.channel_bytes / 2, groups = ceil_div(shape.channels, kWinogradFilters);
  // With fewer channels than these, too much of a block's work would be on padding.
  if (shape.multiply != Multiply::fp16_half2 || w.height != 3 || w.width != 3 || w.stride_y != 1 ||
      w.stride_x != 1 || w.dilation_y != 1 || w.dilation_x != 1 || fused.conv.groups != 1 ||
      inputs % 2 != 0 || inputs < kWinogradChunk || shape.channels <= kWinogradFilters / 2 ||
      groups > kMaxGridRows || shape.keeps_unpooled)
    return std::nullopt;

  WinogradParams common{};
  common.height = shape.height, common.width = shape.width, common.channels = inputs;
  common.pad_top = w.pad_top, common.pad_left = w.pad_left;
  common.pooled = shape.pooled;
  common.output_height = shape.output_height * shape.pool_size();
  common.output_width = shape.output_width * shape.pool_size();
  common.tiles_across = make_divisor(ceil_div(common.output_width, 2));
  common.tiles_down = make_divisor(ceil_div(common.output_height, 2));

  Task task = task_for(fused);
  task.step.kernel = "winograd";
  task.step.instruction = instruction_of(shape.multiply).name;
  task.block = {kWinogradThreads, kWinogradShared};
  task.multiply = shape.multiply;
  task.constant_bytes = static_cast<std::int64_t>(2 * transformed_count(shape)) +
                        std::int64_t{groups} * kWinogradFilters * Epilogue::kRows * 4;
  const auto uploaded = std::make_shared<const char*>();
  task.bind = [=](DeviceMemory& memory) -> Launcher {
    WinogradParams bound = common;
    bound.input = memory.pixels(fused.conv.input);
    bound.weights = memory.place_once(*uploaded, [&] { return transform_weights(fused.conv, shape); });
    bound.epilogue = bind_epilogue(fused, thread_order(1, 4, shape.type), gpu, memory);
    return [=](const Run& run) -> std::vector<Launch> {
      WinogradParams p = bound;
      p.tiles = run.samples * p.tiles_down.value * p.tiles_across.value;
      return {make_launch(winograd_kernel(), dim3(ceil_div(p.tiles, kWinogradTiles), groups),
                          kWinogradThreads, p, kWinogradShared)};
    };
  };
  return task;
}

}  // namespace saccade::hal::cuda
