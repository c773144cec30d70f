#include "hal/backends/cpu/sliding_window.h"

#include <algorithm>
#include <cstring>

namespace saccade::hal::cpu {
namespace {

/// A block's staged input should stay in the second-level cache beside a panel's weights. Where each staged
/// number is used only a few times, it should stay in the first.
constexpr std::int64_t kBlockBytes = 96 << 10, kChannelwiseBlockBytes = 24 << 10;
/// A block reads every weight, so it must be at least this long for that to be cheap.
constexpr std::int64_t kLeastBlock = 4 * kTilePixels, kMostBlock = 64 * kTilePixels;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// The padded input is numbered as one run of pixels, `padded_width` to a row.
struct Geometry {
  Window window;
  std::int64_t height, width, output_width, output_pixels, padded_width;
  std::int64_t reach;  ///< From a window's first cell to its last.
  bool pointwise;

  Geometry(const View& input, const View& output, const Window& w)
      : window(w),
        height(input.dims[2]),
        width(input.dims[3]),
        output_width(output.dims[3]),
        output_pixels(output.dims[2] * output.dims[3]) {
    pointwise = w.height * w.width == 1 && w.stride_y == 1 && w.stride_x == 1 && w.pad_top == 0 &&
                w.pad_left == 0 && output.dims[2] == height && output_width == width;
    if (pointwise) {
      height = 1;
      width = output_width = output_pixels;
    }
    padded_width = (output_width - 1) * w.stride_x + (w.width - 1) * w.dilation_x + 1;
    reach = cell(w.height - 1, w.width - 1);
  }

  std::int64_t cell(std::int64_t row, std::int64_t column) const {
    return row * window.dilation_y * padded_width + column * window.dilation_x;
  }

  /// Where an output pixel's window starts.
  std::int64_t start(std::int64_t pixel) const {
    return pixel / output_width * window.stride_y * padded_width + pixel % output_width * window.stride_x;
  }

  /// The pixels that a range of outputs needs staged.
  std::int64_t span(std::int64_t first, std::int64_t count) const {
    return start(first + count - 1) + reach + 1 - start(first);
  }
};

class SlidingWindowKernel {
 public:
  SlidingWindowKernel(const SlidingWindow& sliding, const Kernels& kernels, const host::Context& context)
      : geometry_(sliding.input, sliding.output, sliding.window),
        memory_(context.memory),
        pool_(context.pool),
        operands_(sliding, memory_),
        apply_epilogue_(kernels.apply_epilogue),
        stage_(sliding.stage),
        panels_(sliding.panels),
        padding_(sliding.padding),
        group_inputs_(sliding.group_inputs),
        words_(sliding.words),
        flush_denormals_(sliding.flush_denormals),
        needed_(context.needed),
        staged_(pool_.threads()) {
    const std::int64_t input_pixel_bytes = sliding.input.strides[3] * size_of(sliding.input.type);
    in_place_ = geometry_.pointwise && sliding.stage_only_copies && input_pixel_bytes < (1 << 20);
    pixel_bytes_ = in_place_ ? input_pixel_bytes : std::int64_t{4} * words_;
    plan_runs(sliding.run_each_cell);
    plan_blocks(sliding.run_each_cell ? kChannelwiseBlockBytes : kBlockBytes, context.shuffle);
  }

  void operator()(host::Sample& sample) {
    const Matrix input = operands_.input(sample.index);
    epilogue_ = operands_.epilogue(sample.index);
    std::fill(staged_.begin(), staged_.end(), Staged());
    list_blocks();
    const auto panels = static_cast<std::int64_t>(panels_.size());
    pool_.run(static_cast<std::int64_t>(blocks_.size()) * panels, [&](std::int64_t task, int thread) {
      run_panel(input, blocks_[task / panels], panels_[task % panels], thread);
    });
  }

 private:
  /// Consecutive output pixels.
  struct Block {
    std::int64_t first;
    int count;
  };

  /// What a thread's scratch memory holds.
  struct alignas(64) Staged {
    std::int64_t first = -1;
    int group = -1;
  };

  struct alignas(64) Scratch {
    float sums[kTilePixels * kMaxTileVectors * kMaxLanes];
    std::int32_t pixels[kMostBlock];
    char* staged() { return reinterpret_cast<char*>(this + 1); }
  };

  void plan_runs(bool each_cell) {
    const Window& w = geometry_.window;
    const bool whole_rows = !each_cell && w.dilation_x == 1;
    run_words_ = each_cell ? 1 : whole_rows ? w.width * words_ : words_;
    for (int row = 0; row < w.height; ++row)
      for (int column = 0; column < (whole_rows ? 1 : w.width); ++column)
        runs_.push_back(static_cast<std::int32_t>(geometry_.cell(row, column) * pixel_bytes_));
  }

  void plan_blocks(std::int64_t budget, unsigned shuffle) {
    const Geometry& g = geometry_;
    const std::int64_t area = std::int64_t{g.window.stride_y} * g.window.stride_x;
    // Neighbouring blocks both stage the rows between them, so a block should be several times those.
    const std::int64_t wanted = std::max(budget / (4 * words_) - g.reach, 2 * g.reach) / area;
    const std::int64_t tasks =
        pool_.threads() == 1 ? 1 : host::ThreadPool::kTasksPerThread / 2 * pool_.threads();
    const std::int64_t shared = g.output_pixels / divide_up(tasks, static_cast<std::int64_t>(panels_.size()));
    const std::int64_t blocks =
        divide_up(g.output_pixels, std::clamp(std::min(wanted, shared), kLeastBlock, kMostBlock));
    block_ = divide_up(divide_up(g.output_pixels, blocks), kTilePixels) * kTilePixels;
    if (shuffle != 0) block_ = std::int64_t{kTilePixels} << shuffle % 7;

    std::int64_t span = 0;
    for (std::int64_t first = 0; first < g.output_pixels && !in_place_; first += block_)
      span = std::max(span, g.span(first, std::min(block_, g.output_pixels - first)));
    memory_.reserve_scratch(sizeof(Scratch) + span * pixel_bytes_);
  }

  /// With a mask, each block gives way to the stretches of it that are needed.
  void list_blocks() {
    constexpr int kLongestGap = 8;  // Computing so few pixels costs less than staging a window's rows again.
    blocks_.clear();
    for (std::int64_t first = 0; first < geometry_.output_pixels; first += block_) {
      const std::int64_t end = std::min(first + block_, geometry_.output_pixels);
      if (!needed_) {
        blocks_.push_back({first, static_cast<int>(end - first)});
        continue;
      }
      std::int64_t last = first - kLongestGap - 2;
      for (std::int64_t pixel = first; pixel < end; ++pixel) {
        if ((*needed_)[pixel] == 0) continue;
        if (pixel - last - 1 > kLongestGap) blocks_.push_back({pixel, 0});
        blocks_.back().count = static_cast<int>(pixel + 1 - blocks_.back().first);
        last = pixel;
      }
    }
  }

  /// The last pixel is repeated to fill a tile.
  void locate_pixels(std::int64_t first, int count, std::int32_t* pixels) const {
    const Geometry& g = geometry_;
    const std::int64_t step = g.window.stride_x * pixel_bytes_,
                       row_step = g.window.stride_y * g.padded_width * pixel_bytes_;
    std::int64_t column = first % g.output_width, row_start = -column * step;
    for (int i = 0; i < count; column = 0, row_start += row_step) {
      const auto row_end = static_cast<int>(std::min<std::int64_t>(count, i + g.output_width - column));
#pragma GCC unroll 4
      for (std::int64_t at = row_start + column * step; i < row_end; ++i, at += step)
        pixels[i] = static_cast<std::int32_t>(at);
    }
    std::fill(pixels + count, pixels + divide_up(count, kTilePixels) * kTilePixels, pixels[count - 1]);
  }

  char* stage_padding(int group, std::int64_t pixels, char* to) const {
    for (; pixels > 0; --pixels, to += pixel_bytes_)
      std::memcpy(to, &padding_[std::int64_t{group} * words_], pixel_bytes_);
    return to;
  }

  /// In order of address, since the kernel that stages pixels may write past the last.
  void stage_block(const Matrix& input, std::int64_t first, int count, int group, char* to) const {
    const Geometry& g = geometry_;
    const std::int64_t begin = g.start(first), end = begin + g.span(first, count);
    for (std::int64_t row = begin / g.padded_width; row * g.padded_width < end; ++row) {
      const std::int64_t y = row - g.window.pad_top, origin = row * g.padded_width;
      const std::int64_t left = std::max<std::int64_t>(begin - origin, 0) - g.window.pad_left;
      const std::int64_t right = std::min(end - origin, g.padded_width) - g.window.pad_left;
      const std::int64_t inner_left = std::clamp<std::int64_t>(0, left, right);
      const std::int64_t inner_right =
          y >= 0 && y < g.height ? std::clamp(g.width, inner_left, right) : inner_left;
      to = stage_padding(group, inner_left - left, to);
      const auto inside = static_cast<int>(inner_right - inner_left);
      if (inside > 0)
        stage_(input, {y * g.width + inner_left, inside, group * group_inputs_, group_inputs_}, words_, to);
      to = stage_padding(group, right - inner_right, to + inside * pixel_bytes_);
    }
  }

  void run_panel(const Matrix& input, Block block, const Panel& panel, int thread) {
    const FlushDenormals flush(flush_denormals_);
    Scratch& scratch = *static_cast<Scratch*>(memory_.scratch(thread));
    const auto [first, count] = block;
    Staged& staged = staged_[thread];
    if (staged.first != first) locate_pixels(first, count, scratch.pixels);
    if (!in_place_ && (staged.first != first || staged.group != panel.group))
      stage_block(input, first, count, panel.group, scratch.staged());
    staged = {first, panel.group};

    const char* from = in_place_ ? input.data + first * input.row + panel.group * input.column * group_inputs_
                                 : scratch.staged();
    // A pool has no weights. Its kernel reads none, but adds to the pointer, which must therefore not be
    // null.
    const char* weights =
        panel.weights != nullptr ? panel.weights : reinterpret_cast<const char*>(scratch.sums);
    Tile tile{from,       nullptr, 0,           runs_.data(), static_cast<int>(runs_.size()),
              run_words_, weights, scratch.sums};
    for (int done = 0; done < count; done += kTilePixels) {
      tile.pixels = scratch.pixels + done;
      tile.count = std::min(kTilePixels, count - done);
      panel.multiply(tile);
      apply_epilogue_(epilogue_, {first + done, tile.count, panel.first_channel, panel.channels},
                      scratch.sums, panel.width);
    }
  }

  Geometry geometry_;
  host::HostMemory& memory_;
  host::ThreadPool& pool_;
  WindowOperands operands_;
  Epilogue epilogue_{};  ///< Of the sample that is running.
  decltype(Kernels::apply_epilogue) apply_epilogue_;
  Stage stage_;
  std::vector<Panel> panels_;
  std::vector<std::uint32_t> padding_;
  int group_inputs_, words_;
  bool flush_denormals_;
  std::shared_ptr<const host::PixelMask> needed_;
  std::vector<Staged> staged_;
  std::vector<Block> blocks_;  ///< Of the sample that is running.

  bool in_place_ = false;
  std::int64_t pixel_bytes_ = 0;
  std::vector<std::int32_t> runs_;
  int run_words_ = 0;
  std::int64_t block_ = 0;
};

}  // namespace

bool can_slide(const View& input, const View& output, const Window& window) {
  constexpr double kMostStagedBytes = 256 << 20;
  if (element_count(input) == 0 || element_count(output) == 0) return false;
  const Geometry g(input, output, window);
  const std::int64_t block = std::min(kMostBlock, g.output_pixels);
  // A block's rows, with one more where it starts within a row, and the window's reach.
  const std::int64_t rows =
      (block / g.output_width + 1) * window.stride_y + std::int64_t{window.height} * window.dilation_y;
  const double pixels = g.pointwise ? static_cast<double>(block)
                                    : static_cast<double>(g.padded_width) * static_cast<double>(rows);
  return pixels * 4 * static_cast<double>(input.dims[1] + kChannelGroup) <= kMostStagedBytes;
}

std::function<void(host::Sample&)> plan_sliding_window(const SlidingWindow& sliding, const Kernels& kernels,
                                                       const host::Context& context) {
  return SlidingWindowKernel(sliding, kernels, context);
}

SlidingWindow channelwise_window(const View& input, const View& output, const Window& window,
                                 Multiply multiply, float padding, const Kernels& kernels) {
  SlidingWindow sliding{input,         output,        std::nullopt,        window,
                        kChannelGroup, kChannelGroup, kernels.floats.stage};
  sliding.stage_only_copies = input.type == Type::f32;
  sliding.run_each_cell = true;
  const int channels = static_cast<int>(input.dims[1]);
  for (int first = 0; first < channels; first += kChannelGroup)
    sliding.panels.push_back({first / kChannelGroup, first, std::min(kChannelGroup, channels - first),
                              kChannelGroup, multiply, nullptr});
  sliding.padding.assign(sliding.panels.size() * kChannelGroup, bit_cast<std::uint32_t>(padding));
  return sliding;
}

}  // namespace saccade::hal::cpu
