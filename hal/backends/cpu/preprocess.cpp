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

/// One axis of the picture, for one component: the two samples' offsets in bytes, and the second's share.
struct Axis {
  std::vector<std::int32_t> first, second, weight;

  explicit Axis(int size) : first(size), second(size), weight(size + kMaxLanes) {}

  /// As `sample_pixel` does it.
  void fill(const Source& s, int component, bool across) {
    const int turns = s.quarter_turns;
    const bool columns = across == (turns % 2 == 0),
               mirrored = columns ? turns >= 2 : turns == 1 || turns == 2;
    const bool halved = component > 0 && s.kind == Source::yuv && (columns || s.chroma_rows_halved != 0);
    const int size = columns ? s.width : s.height;
    const int step = !columns ? s.pitch[component] : component == 0 ? s.step : s.chroma_step;
    for (int i = 0; i < (across ? s.placement.width : s.placement.height); ++i) {
      float at = source_position(i, across ? s.ratio_x : s.ratio_y);
      if (mirrored) at = static_cast<float>(size - 1) - at;
      Taps taps = taps_at(at, size);
      if (halved)
        taps = columns ? taps_at(chroma_column(s, at), chroma_width(s))
                       : taps_at(chroma_row(s, at), chroma_height(s));
      first[i] = taps.first * step;
      second[i] = taps.second * step;
      weight[i] = taps.weight;
    }
  }
};

void collect(const std::uint8_t* top, const std::uint8_t* bottom, const Axis& across, int width,
             std::uint32_t* to) {
  const std::int32_t *first = across.first.data(), *second = across.second.data();
  for (int x = 0; x < width; ++x) {
    const std::int64_t left = first[x], right = second[x];
    to[x] = top[left] | top[right] << 8 | bottom[left] << 16 | std::uint32_t{bottom[right]} << 24;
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
    PixelRow row{{},
                 {across_[0].weight.data(), across_[1].weight.data()},
                 {down_[0].weight[y], down_[1].weight[y]},
                 width,
                 codes_,
                 to};
    for (int c = 0; c < (source_.kind == Source::grey ? 1 : 3); ++c, scratch += width) {
      const auto* plane = reinterpret_cast<const std::uint8_t*>(source_.component[c]);
      const std::uint8_t* top = plane + down_[c].first[y];
      // A row that has no share is not worth fetching from memory.
      collect(top, down_[c].weight[y] == 0 ? top : plane + down_[c].second[y], across_[c], width, scratch);
      row.samples[c] = scratch;
    }
    convert_(row, source_, normaliser_);
  }

 private:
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
