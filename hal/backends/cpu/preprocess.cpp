// Pre-processing. Tables say where each output row and column samples the frame, whatever its format and
// rotation. A scalar loop collects the samples, and a vector kernel does all the arithmetic.
#include <algorithm>
#include <array>
#include <cstring>

#include "hal/backends/cpu/dispatch.h"
#include "hal/backends/cpu/plan.h"
#include "hal/frames/layout.h"

namespace saccade::hal::cpu {
namespace {

/// One axis of the picture, for one component: the first sample's offset in bytes, and the second's share.
struct Axis {
  std::vector<std::int32_t> first, weight;
  int gap = 0;  ///< From every first sample to its second.

  explicit Axis(int size) : first(size), weight(size + kMaxLanes) {}

  /// As `sample_pixel` does it.
  void fill(const Source& s, int component, bool across) {
    const int turns = s.quarter_turns;
    const bool columns = across == (turns % 2 == 0),
               mirrored = columns ? turns >= 2 : turns == 1 || turns == 2;
    const bool halved = component > 0 && s.kind == Source::yuv && (columns || s.chroma_rows_halved != 0);
    const int size = columns ? s.width : s.height;
    const int step = !columns ? s.pitch[component] : component == 0 ? s.step : s.chroma_step;
    const int chroma_size = columns ? chroma_width(s) : chroma_height(s),
              samples = halved ? chroma_size : size;
    gap = samples > 1 ? step : 0;
    for (int i = 0; i < (across ? s.placement.width : s.placement.height); ++i) {
      float at = source_position(i, across ? s.ratio_x : s.ratio_y);
      if (mirrored) at = static_cast<float>(size - 1) - at;
      if (halved) at = columns ? chroma_column(s, at) : chroma_row(s, at);
      Taps taps = taps_at(at, samples);
      // The last sample is the second of the last pair, with all the weight.
      if (taps.first == taps.second && samples > 1) taps = {samples - 2, samples - 1, 2048};
      first[i] = taps.first * step;
      weight[i] = taps.weight;
    }
  }
};

/// The two rows of a plane that an output row blends.
struct Rows {
  const std::uint8_t *top, *bottom;
};

template <class Word>
std::uint32_t word_at(const std::uint8_t* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

void collect(Rows rows, const Axis& across, int width, std::uint32_t* to) {
  const std::int32_t* first = across.first.data();
  const std::int64_t gap = across.gap;
  if (gap == 1) {
#pragma GCC unroll 4
    for (int x = 0; x < width; ++x)
      to[x] = word_at<std::uint16_t>(rows.top + first[x]) | word_at<std::uint16_t>(rows.bottom + first[x])
                                                                << 16;
    return;
  }
  for (int x = 0; x < width; ++x) {
    const std::uint8_t *top = rows.top + first[x], *bottom = rows.bottom + first[x];
    to[x] = top[0] | top[gap] << 8 | bottom[0] << 16 | std::uint32_t{bottom[gap]} << 24;
  }
}

/// For NV12, where one load has both samples of U and of V. They come out transposed.
void collect_chroma_pairs(Rows rows, const Axis& across, int width, std::uint32_t* u, std::uint32_t* v) {
  constexpr std::uint32_t kEvenBytes = 0x00FF00FF;
  const std::int32_t* first = across.first.data();
#pragma GCC unroll 2
  for (int x = 0; x < width; ++x) {
    const std::uint32_t top = word_at<std::uint32_t>(rows.top + first[x]);
    const std::uint32_t bottom = word_at<std::uint32_t>(rows.bottom + first[x]);
    const std::uint32_t swapped = (top >> 8 ^ bottom) & kEvenBytes;
    u[x] = top ^ swapped << 8;
    v[x] = bottom ^ swapped;
  }
}

/// Makes rows of the placed picture, with four elements to a pixel.
class RowMaker {
 public:
  RowMaker(int width, int height, const Normaliser& normaliser, Type type, const Kernels& kernels)
      : convert_(kernels.convert_pixels),
        normaliser_(normaliser),
        codes_(type == Type::i8),
        across_(3, Axis(width)),
        down_(3, Axis(height)) {}

  static std::size_t scratch_words(int width) { return std::size_t{3} * width + kMaxLanes; }

  void aim(const Source& source) {
    source_ = source;
    for (int c = 0; c < 3; ++c) {
      across_[c].fill(source, c, true);
      down_[c].fill(source, c, false);
    }
  }

  void make_row(int y, std::uint32_t* scratch, char* to) const {
    const int width = source_.placement.width;
    std::uint32_t* const samples[] = {scratch, scratch + width, scratch + width + width};
    const bool pairs =
        source_.access == Source::chroma_pairs && source_.quarter_turns % 2 == 0 && across_[1].gap != 0;
    for (int c = 0; c < (pairs || source_.kind == Source::grey ? 1 : 3); ++c)
      collect(rows_of(c, y), across_[c], width, samples[c]);
    if (pairs) collect_chroma_pairs(rows_of(1, y), across_[1], width, samples[1], samples[2]);
    const PixelRow row{{samples[0], samples[1], samples[2]},
                       pairs,
                       {across_[0].weight.data(), across_[1].weight.data()},
                       {down_[0].weight[y], down_[1].weight[y]},
                       width,
                       codes_,
                       to};
    convert_(row, source_, normaliser_);
  }

 private:
  Rows rows_of(int component, int y) const {
    const Axis& down = down_[component];
    const std::uint8_t* top =
        reinterpret_cast<const std::uint8_t*>(source_.component[component]) + down.first[y];
    // A row that has no share is not worth fetching from memory.
    return {top, down.weight[y] == 0 ? top : top + down.gap};
  }

  decltype(Kernels::convert_pixels) convert_;
  Normaliser normaliser_;
  bool codes_;
  std::vector<Axis> across_, down_;
  Source source_{};
};

class Preprocessor {
 public:
  Preprocessor(const Preprocess& op, const Kernels& kernels, const host::Context& context)
      : memory_(context.memory),
        pool_(context.pool),
        output_(bind_tensor(op.output, memory_)),
        fit_(op.fit),
        height_(static_cast<int>(op.output.dims[2])),
        width_(static_cast<int>(op.output.dims[3])),
        pixel_bytes_(std::int64_t{4} * size_of(op.output.type)),
        rows_(width_, height_, frames::make_normaliser(op), op.output.type, kernels) {
    memory_.reserve_scratch(sizeof(std::uint32_t) * RowMaker::scratch_words(width_));
    float values[3];
    frames::make_normaliser(op)({op.fill, op.fill, op.fill}, values);
    Tensor row = output_;
    padding_ = row.data = memory_.allocate<char>(width_ * pixel_bytes_);
    for (std::int64_t x = 0; x < width_; ++x)
      for (int c = 0; c < op.output.dims[1]; ++c)
        row.store(0, {4 * x + c, c * row.steps.along[1].channel}, values[c]);
  }

  void operator()(host::Sample& sample) {
    const Placement placement = frames::place(sample.slot->region, width_, height_, fit_);
    rows_.aim(frames::make_source(*sample.slot, placement));
    pool_.run_ranges(height_, 1, [&](std::int64_t begin, std::int64_t end, int thread) {
      for (std::int64_t y = begin; y < end; ++y)
        make_row(placement, static_cast<int>(y) - placement.y, thread,
                 output_.elements<char>(sample.index) + y * width_ * pixel_bytes_);
    });
  }

 private:
  /// `y` counts from the top of the picture.
  void make_row(const Placement& placement, int y, int thread, char* to) const {
    const auto pad = [&](int begin, int end) {
      std::memcpy(to + begin * pixel_bytes_, padding_, (end - begin) * pixel_bytes_);
    };
    if (y < 0 || y >= placement.height) return pad(0, width_);
    pad(0, placement.x);
    rows_.make_row(y, static_cast<std::uint32_t*>(memory_.scratch(thread)), to + placement.x * pixel_bytes_);
    pad(placement.x + placement.width, width_);
  }

  host::HostMemory& memory_;
  host::ThreadPool& pool_;
  Tensor output_;
  Preprocess::Fit fit_;
  int height_, width_;
  std::int64_t pixel_bytes_;
  RowMaker rows_;
  const char* padding_ = nullptr;  ///< A whole row of it.
};

}  // namespace

Plan plan(const Preprocess& op, const Kernels& kernels, const host::Context& context) {
  if (op.output.type == Type::f16) return {};
  return host::Launch{Preprocessor(op, kernels, context), "vector", ""};
}

void sample_rgb(const Source& source, std::uint8_t* to) {
  const int width = source.placement.width, height = source.placement.height;
  const auto put = [&](Rgb colour) {
    for (const float value : {colour.r, colour.g, colour.b})
      *to++ = static_cast<std::uint8_t>(bit_cast<std::uint32_t>(value + kRoundingMagic));
  };
  const std::optional<Kernels> kernels = choose_kernels();
  if (!kernels) {
    for (int y = 0; y < height; ++y)
      for (int x = 0; x < width; ++x) put(sample_pixel(source, x, y, 0));
    return;
  }
  RowMaker rows(width, height, {3, false, 0, {0, 0, 0}, {1, 1, 1}, {}}, Type::f32, *kernels);
  rows.aim(source);
  std::vector<std::uint32_t> scratch(RowMaker::scratch_words(width));
  std::vector<std::array<float, 4>> pixels(width);
  for (int y = 0; y < height; ++y) {
    rows.make_row(y, scratch.data(), reinterpret_cast<char*>(pixels.data()));
    for (const auto& pixel : pixels) put({pixel[0], pixel[1], pixel[2]});
  }
}

}  // namespace saccade::hal::cpu
