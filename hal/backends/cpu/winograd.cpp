#include "hal/backends/cpu/winograd.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "hal/backends/cpu/operand.h"
#include "hal/backends/cpu/packing.h"

namespace saccade::hal::cpu {
namespace {

constexpr int kMostSize = 4, kMostPlanes = (kMostSize + 2) * (kMostSize + 2);
/// Planes are kept a cache line more than their size apart, or they would all fall in the same sets of the
/// cache. It also takes what a transform writes past the last row. In words.
constexpr int kSkew = 16;

std::array<float, 4> transform_filter(float a, float b, float c) {
  return {a, (a + b + c) * 0.5F, (a - b + c) * 0.5F, c};
}

/// 24 times the usual transform, but only 6 times its last row, so that a filter of codes stays within 16
/// bits.
std::array<int, 6> transform_filter(int a, int b, int c) {
  return {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + 2 * b + 4 * c, a - 2 * b + 4 * c, 6 * c};
}

/// Writes a panel's transformed weights as [plane][word of inputs][output][input of the word].
template <class Packed, class Weight>
const char* pack_filters(const std::vector<Weight>& weights, std::int64_t inputs, const Panel& panel,
                         host::HostMemory& memory) {
  constexpr int kInWord = 4 / sizeof(Packed);
  constexpr int kSide = std::tuple_size_v<decltype(transform_filter(Weight(), Weight(), Weight()))>;
  const std::int64_t row = std::int64_t{panel.width} * kInWord,
                     plane = (inputs + kInWord - 1) / kInWord * row;
  Packed* packed = memory.allocate<Packed>(row + plane * kSide * kSide);
  for (std::int64_t input = 0; input < inputs; ++input) {
    for (std::int64_t output = 0; output < panel.channels; ++output) {
      const Weight* filter = weights.data() + (panel.first_channel + output) * 9 * inputs + input;
      Packed* to = packed + (1 + input / kInWord) * row + output * kInWord + input % kInWord;
      const auto along = [&](int first) {
        return transform_filter(filter[first * inputs], filter[(first + 1) * inputs],
                                filter[(first + 2) * inputs]);
      };
      const auto top = along(0), middle = along(3), bottom = along(6);
      for (int x = 0; x < kSide; ++x) {
        const auto column = transform_filter(top[x], middle[x], bottom[x]);
        for (int y = 0; y < kSide; ++y) to[(kSide * y + x) * plane] = static_cast<Packed>(column[y]);
      }
    }
  }
  return reinterpret_cast<const char*>(packed);
}

/// Whether no input can take a sum to 2^25.
bool sums_are_recoverable(const Conv& op) {
  const std::int64_t length = 9 * op.input.dims[1];
  for (auto filter = op.codes->begin(); filter != op.codes->end(); filter += length) {
    std::int64_t largest = 0;
    std::for_each(filter, filter + length, [&](int code) { largest += std::int64_t{128} * std::abs(code); });
    if (largest >= 1 << 25) return false;
  }
  return true;
}

const WinogradKernels& winograd_kernels(const Conv& op, const Kernels& kernels) {
  return op.arithmetic == Arithmetic::int8 ? kernels.winograd_codes : kernels.winograd_floats;
}

class Winograd {
 public:
  Winograd(const Conv& op, const Kernels& kernels, const host::Context& context)
      : kernels_(winograd_kernels(op, kernels)),
        apply_epilogue_(kernels.apply_epilogue),
        memory_(context.memory),
        pool_(context.pool),
        operands_(op, memory_),
        panels_(split_into_panels(op, kernels_.multiplier, kernels.lanes, context.shuffle)),
        window_(op.window),
        floats_(op.arithmetic == Arithmetic::floating),
        size_(kernels_.size),
        planes_((size_ + 2) * (size_ + 2)),
        channels_(static_cast<int>(op.input.dims[1])),
        words_(words_for(channels_, kernels_.multiplier.word)),
        height_(op.input.dims[2]),
        width_(op.input.dims[3]),
        output_height_(op.output.dims[2]),
        output_width_(op.output.dims[3]),
        needed_(context.needed),
        // A block reads every weight. Where they outgrow the second-level cache, it must be longer.
        block_(weight_count(op) > 64 << 10 ? 2 * kTilePixels : kTilePixels),
        plane_bytes_(4 * (std::int64_t{block_} * words_ + kSkew)),
        padding_(memory_.allocate<char>(std::size_t{4} * channels_)),
        staged_(pool_.threads()) {
    for (Panel& panel : panels_)
      panel.weights = floats_ ? pack_filters<float>(*op.weights, channels_, panel, memory_)
                              : pack_filters<std::int16_t>(*op.codes, channels_, panel, memory_);
    for (int c = 0; c < channels_ && !floats_; ++c)
      padding_[c] = static_cast<char>(zero_point_of(op.input, c));
    memory_.reserve_scratch(sizeof(Scratch) + planes_ * plane_bytes_);
  }

  void operator()(host::Sample& sample) {
    const Matrix input = operands_.input(sample.index);
    epilogue_ = operands_.epilogue(sample.index);
    std::fill(staged_.begin(), staged_.end(), Staged());
    list_patches();
    const auto panels = static_cast<std::int64_t>(panels_.size());
    pool_.run((patch_count() + block_ - 1) / block_ * panels, [&](std::int64_t task, int thread) {
      run_panel(input, task / panels * block_, panels_[task % panels], thread);
    });
  }

 private:
  static constexpr std::int64_t kTileFloats = std::int64_t{kTilePixels} * kMaxTileVectors * kMaxLanes;

  /// By its first output pixel.
  struct Patch {
    std::int64_t top, left;
  };

  /// The block whose planes a thread's scratch memory holds.
  struct alignas(64) Staged {
    std::int64_t first = -1;
  };

  struct alignas(64) Scratch {
    float sums[kMostPlanes * (kTileFloats + kSkew)];
    float pixels[kMostSize * kTileFloats];  ///< A tile's worth of each of some output rows.
    char* planes() { return reinterpret_cast<char*>(this + 1); }
  };

  static std::int64_t sums_plane(const Panel& panel) { return kTilePixels * panel.width + kSkew; }

  std::int64_t patch_count() const { return static_cast<std::int64_t>(patches_.size()); }

  bool is_needed(Patch patch) const {
    for (std::int64_t y = patch.top; y < std::min(patch.top + size_, output_height_); ++y)
      for (std::int64_t x = patch.left; x < std::min(patch.left + size_, output_width_); ++x)
        if ((*needed_)[y * output_width_ + x] != 0) return true;
    return false;
  }

  void list_patches() {
    patches_.clear();
    for (std::int64_t top = 0; top < output_height_; top += size_)
      for (std::int64_t left = 0; left < output_width_; left += size_)
        if (!needed_ || is_needed({top, left})) patches_.push_back({top, left});
  }

  /// How many of `most` listed patches lie side by side from the first, within a tile's width.
  int adjacent_patches(const Patch* first, int most) const {
    int count = 1;
    while (count < std::min(most, kTilePixels / size_) && first[count].top == first->top &&
           first[count].left == first[count - 1].left + size_)
      ++count;
    return count;
  }

  /// Where each of a patch's input pixels lies.
  void locate(const Matrix& input, Patch patch, const char** pixels) const {
    const std::int64_t top = patch.top - window_.pad_top, left = patch.left - window_.pad_left;
    const std::int64_t side = size_ + 2, step = input.row;
    const std::int64_t first = std::clamp<std::int64_t>(-left, 0, side),
                       end = std::clamp(width_ - left, first, side);
    for (std::int64_t y = top; y < top + side; ++y, pixels += side) {
      const bool inside = y >= 0 && y < height_;
      if (!inside || end - first < side) std::fill_n(pixels, side, padding_);
      if (!inside || first == end) continue;
      const char* pixel = input.data + (y * width_ + left + first) * step;
#pragma GCC unroll 6
      for (std::int64_t x = first; x < end; ++x, pixel += step) pixels[x] = pixel;
    }
  }

  void transform_inputs(const Matrix& input, std::int64_t first, int count, char* to) const {
    for (std::int64_t patch = first; patch < first + count; ++patch, to += std::int64_t{4} * words_) {
      const char* pixels[kMostPlanes];
      locate(input, patches_[patch], pixels);
      kernels_.transform_input(pixels, channels_, to, plane_bytes_);
    }
  }

  void multiply(const Panel& panel, const char* planes, int count, float* sums) const {
    std::int32_t rows[kTilePixels];
    for (int i = 0; i < kTilePixels; ++i) rows[i] = 4 * std::min(i, count - 1) * words_;
    const std::int32_t run = 0;
    for (std::int64_t p = 0; p < planes_; ++p)
      panel.multiply({planes + p * plane_bytes_, rows, count, &run, 1, words_,
                      panel.weights + 4 * p * words_ * panel.width, sums + p * sums_plane(panel)});
  }

  /// For `count` adjacent patches.
  void write_outputs(const Panel& panel, Patch first, int count, const float* sums, float* pixels) const {
    const std::int64_t pitch = std::int64_t{kTilePixels} * panel.width;
    for (std::int64_t i = 0; i < count; ++i)
      kernels_.transform_output(sums + i * panel.width, sums_plane(panel), panel.width,
                                pixels + i * size_ * panel.width, pitch);
    const auto [top, left] = first;
    const auto inside = static_cast<int>(std::min(std::int64_t{count} * size_, output_width_ - left));
    for (std::int64_t y = top; y < std::min(top + size_, output_height_); ++y, pixels += pitch)
      apply_epilogue_(epilogue_, {y * output_width_ + left, inside, panel.first_channel, panel.channels},
                      pixels, panel.width);
  }

  void run_panel(const Matrix& input, std::int64_t first, const Panel& panel, int thread) {
    const FlushDenormals flush(floats_);
    Scratch& scratch = *static_cast<Scratch*>(memory_.scratch(thread));
    const auto count = static_cast<int>(std::min<std::int64_t>(block_, patch_count() - first));
    if (staged_[thread].first != first) transform_inputs(input, first, count, scratch.planes());
    staged_[thread].first = first;
    for (int done = 0; done < count; done += kTilePixels) {
      const int patches = std::min(kTilePixels, count - done);
      multiply(panel, scratch.planes() + std::int64_t{4} * done * words_, patches, scratch.sums);
      for (int i = 0, length = 0; i < patches; i += length) {
        const Patch& patch = patches_[first + done + i];
        length = adjacent_patches(&patch, patches - i);
        write_outputs(panel, patch, length, scratch.sums + std::int64_t{i} * panel.width, scratch.pixels);
      }
    }
  }

  WinogradKernels kernels_;
  decltype(Kernels::apply_epilogue) apply_epilogue_;
  host::HostMemory& memory_;
  host::ThreadPool& pool_;
  WindowOperands operands_;
  Epilogue epilogue_{};  ///< Of the sample that is running.
  std::vector<Panel> panels_;
  Window window_;
  bool floats_;
  int size_, planes_, channels_, words_;
  std::int64_t height_, width_, output_height_, output_width_;
  std::shared_ptr<const host::PixelMask> needed_;
  std::vector<Patch> patches_;  ///< Those of the running sample, row after row.
  int block_;                   ///< In patches.
  std::int64_t plane_bytes_;
  char* padding_;  ///< A pixel of it.
  std::vector<Staged> staged_;
};

}  // namespace

bool suits_winograd(const Conv& op, const Kernels& kernels, unsigned shuffle) {
  const Window& w = op.window;
  if (op.groups != 1 || w.height != 3 || w.width != 3 ||
      std::max({w.stride_y, w.stride_x, w.dilation_y, w.dilation_x}) != 1)
    return false;
  const bool floats = op.arithmetic == Arithmetic::floating && op.input.type == Type::f32;
  const bool codes =
      op.arithmetic == Arithmetic::int8 && kernels.winograd_codes.size != 0 && sums_are_recoverable(op);
  if (!floats && !codes) return false;
  if (shuffle != 0) return shuffle / 21 % 2 == 0;
  // With fewer channels the transforms cost what they save. With more, or on a small map, the time goes in
  // fetching weights: floats grow by 16/9, and codes eightfold.
  const std::int64_t inputs = op.input.dims[1], outputs = op.output.dims[1];
  const bool few_weights = floats ? inputs <= 256 : inputs * outputs <= 1 << 16;
  return std::min(inputs, outputs) >= 16 && few_weights &&
         pixel_count(op.output) >= std::int64_t{8} * kTilePixels;
}

host::Launch plan_winograd(const Conv& op, const Kernels& kernels, const host::Context& context) {
  return {Winograd(op, kernels, context), "winograd", winograd_kernels(op, kernels).multiplier.instruction};
}

}  // namespace saccade::hal::cpu
