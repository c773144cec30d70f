// The first layer's packed weights, and its launch.
#include <algorithm>
#include <cstring>
#include <limits>

#include "hal/backends/cuda/cost.h"
#include "hal/backends/cuda/epilogue.h"
#include "hal/backends/cuda/kernels/stem.h"
#include "hal/frames/layout.h"

namespace saccade::hal::cuda {
namespace {

constexpr int kSide = 3;

std::optional<StemKind> kind_of(const ConvShape& shape) {
  const Window& w = shape.window;
  if (!shape.usual || !shape.narrow || shape.residual || shape.keeps_unpooled || shape.tail_channels > 0 ||
      shape.channels % 16 != 0 || w.height != kSide || w.width != kSide || w.stride_x != w.stride_y ||
      w.stride_y > 2 || w.dilation_y != 1 || w.dilation_x != 1)
    return std::nullopt;
  return shape.pooled ? StemKind::pooled : w.stride_y == 2 ? StemKind::stride_2 : StemKind::stride_1;
}

/// The layout of StemParams::weights.
std::vector<std::uint32_t> pack_rows(const Conv& conv, const std::vector<int>& order) {
  const int width = static_cast<int>(order.size()), channels = static_cast<int>(conv.output.dims[1]);
  const auto inputs = static_cast<std::size_t>(conv.input.dims[1]);
  std::vector<std::uint32_t> packed(static_cast<std::size_t>(channels) * kSide * 4);
  for (int slot = 0; slot < channels; ++slot) {
    const int first = slot / width * width, column = slot % width;
    const int filter = first + order[place_of_column(column, width)];
    for (int tap = 0; tap < kSide * kSide; ++tap)
      std::memcpy(&packed[(first * kSide + tap / kSide * width + column) * 4 + tap % kSide],
                  conv.codes->data() + (filter * kSide * kSide + tap) * inputs, inputs);
  }
  return packed;
}

/// Longer strips sample fewer rows twice, and shorter ones share the work out more evenly.
int best_turns(const StemParams& p, int step, int samples, const Gpu& gpu) {
  constexpr int kMostTurns = 32 / kPictureRowsEach;  // a lane finds the taps of one row
  const double warps = gpu.multiprocessors * kStemBlocks * kStemThreads / 32.0;
  std::pair<double, int> best{std::numeric_limits<double>::max(), 1};
  for (int turns = 1; turns <= kMostTurns; ++turns) {
    const int down = ceil_div(p.output_height * step, turns * kPictureRowsEach - kFrameStemLag);
    const double waves = static_cast<double>(samples) * down * p.strips_across.value / warps;
    best = std::min(best, {(waves + 0.5) * (turns + 0.2), turns});
  }
  return best.second;
}

template <int Slots>
std::vector<Launch> frame_launches(Kernel kernel, StemKind kind, const StemParams& bound,
                                   const Normaliser& normaliser, const Run& run, const Gpu& gpu) {
  static_assert(sizeof(FrameStemParams<Slots>) <= 4096, "a kernel's parameters are limited");
  const int step = kind == StemKind::stride_1 ? 1 : 2;
  FrameStemParams<Slots> params{bound, 0, normaliser, {}};
  StemParams& p = params.stem;
  p.strips_across = make_divisor(ceil_div(p.output_width * step, kFrameStemColumns));
  params.turns = best_turns(p, step, run.samples, gpu);
  p.strips = p.strips_across.value *
             ceil_div(p.output_height * step, params.turns * kPictureRowsEach - kFrameStemLag);
  std::vector<Launch> launches;
  for (int first = 0; first < run.samples; first += Slots) {
    const int count = std::min(Slots, run.samples - first);
    p.epilogue.output.data = bound.epilogue.output.at(first * p.output_height * p.output_width);
    if (run.sources != nullptr) std::copy_n(run.sources + first, count, params.sources);
    launches.push_back(
        make_launch(kernel, dim3(ceil_div(p.strips, kStemThreads / 32), count), kStemThreads, params));
  }
  return launches;
}

}  // namespace

std::optional<Task> stem_task(const FusedConv& fused, const ConvShape& shape, const Gpu& gpu) {
  const std::optional<StemKind> kind = kind_of(shape);
  const int n_tiles = shape.channels % 32 == 0 ? 4 : 2, groups = shape.channels / (8 * n_tiles);
  const Kernel kernel = kind ? stem_kernel(shape.multiply, *kind, n_tiles) : nullptr;
  if (kernel == nullptr || (fused.frames && groups > 1)) return std::nullopt;

  StemParams common{};
  common.height = shape.height, common.width = shape.width;
  common.pad_top = shape.window.pad_top, common.pad_left = shape.window.pad_left;
  common.output_height = shape.output_height, common.output_width = shape.output_width;
  common.strips_across = make_divisor(ceil_div(shape.output_width, stem_columns(*kind)));
  common.strips_down = make_divisor(ceil_div(shape.output_height, stem_rows(*kind)));
  std::memcpy(&common.padding, padding_pixel(fused.conv).data(), sizeof common.padding);

  Task task = task_for(fused);
  if (fused.frames) task.reads.clear();
  task.step.kernel = fused.frames ? "stem_from_frames" : "stem";
  task.step.instruction = instruction_of(shape.multiply).name;
  task.block = {kStemThreads, 0};
  task.multiply = shape.multiply;
  task.cycles = stem_cycles(shape, gpu);
  task.constant_bytes = std::int64_t{shape.channels} * 4 * (kSide * 4 + Epilogue::kRows);
  task.bind = [=](DeviceMemory& memory) -> Launcher {
    const std::vector<int> order = thread_order(4, 2 * n_tiles, Type::i8);
    StemParams bound = common;
    bound.weights = memory.place(pack_rows(fused.conv, order));
    bound.epilogue = bind_epilogue(fused, order, gpu, memory);
    if (fused.frames)
      return [=, normaliser = frames::make_normaliser(*fused.frames)](const Run& run) {
        const bool few = run.samples <= kFewSlots;
        const Kernel reader = frame_stem_kernel(shape.multiply, *kind, n_tiles, few ? kFewSlots : kManySlots);
        return (few ? frame_launches<kFewSlots> : frame_launches<kManySlots>)(reader, *kind, bound,
                                                                              normaliser, run, gpu);
      };
    bound.input = reinterpret_cast<const std::uint32_t*>(memory.pixels(fused.conv.input).data);
    return [=](const Run& run) -> std::vector<Launch> {
      StemParams p = bound;
      p.strips = run.samples * p.strips_down.value * p.strips_across.value;
      const int blocks = std::min(ceil_div(p.strips, kStemThreads / 32),
                                  ceil_div(kStemBlocks * gpu.multiprocessors, groups));
      return {make_launch(kernel, dim3(groups, blocks), kStemThreads, p)};
    };
  };
  return task;
}

}  // namespace saccade::hal::cuda
