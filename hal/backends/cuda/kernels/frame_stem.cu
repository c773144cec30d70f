// Pre-processing and the first layer in one kernel, so that the network's input never goes to memory.
//
// Each lane samples one column of the input, and the warp goes down 32 of them. A lane gets the pixels of its
// windows from the others by shuffles, and keeps its last two for the next turn.

#include "hal/backends/cuda/kernels/sampler.cuh"
#include "hal/backends/cuda/kernels/stem.cuh"

namespace saccade {
namespace hal {
namespace cuda {

template <class Mma, StemKind Kind, int N, int Slots>
class FrameStem {
 public:
  SACCADE_DEVICE explicit FrameStem(const FrameStemParams<Slots>& params)
      : frames(params),
        p(params.stem),
        lane(lane_index()),
        filters(p, 0, lane),
        numbers(share_numbers<N>(p, 0)) {}

  SACCADE_DEVICE void run(int strip) const {
    const int down = p.strips_across.divide(strip), across = strip - down * p.strips_across.value;
    const int rows = (frames.turns * kPictureRowsEach - kFrameStemLag) / kStep;
    const int first_row = down * rows, end_row = min(first_row + rows, p.output_height);
    const int x = across * kFrameStemColumns - p.pad_left + lane;
    const unsigned height = x < p.width ? p.height : 0;
    uint32_t column[kFrameStemLag + kPictureRowsEach] = {};
    int top = first_row * kStep - p.pad_top;
    Strip pixels(frames.sources[blockIdx.y], x, top);
#pragma unroll 1
    for (int y = first_row - kFrameStemLag / kStep; y < end_row; top += kPictureRowsEach) {
      uint32_t* fresh = column + kFrameStemLag;
      pixels.encode(frames.normaliser, fresh);
      pixels.next_turn();
      if (y + kPictureRowsEach / kStep < end_row) pixels.prefetch_turn();
#pragma unroll
      for (int i = 0; i < kPictureRowsEach; ++i) fresh[i] = top + i < height ? fresh[i] : p.padding;
#pragma unroll 1
      for (int left = kPictureRowsEach; left > 0; left -= kRows * kStep, y += kRows) {
#pragma unroll 1
        for (int half = 0; half < kFrameStemColumns / kStep; half += 16)
          finish(column, {y, first_row, end_row}, across * (kFrameStemColumns / kStep), half);
#pragma unroll
        for (int i = kRows * kStep; i < kFrameStemLag + kPictureRowsEach; ++i)
          column[i - kRows * kStep] = column[i];
      }
    }
  }

 private:
  static constexpr bool kPooled = Kind == StemKind::pooled;
  static constexpr int kStep = Kind == StemKind::stride_1 ? 1 : 2;  ///< Input pixels for each output pixel.
  static constexpr int kRows = 4;  ///< Of the output, that are made at a time.
  static constexpr int kInputRows = (kRows - 1) * kStep + (kPooled ? 4 : 3);

  /// The output's rows from `y` on, of which those from `first` to `end` are this warp's.
  struct Rows {
    int y, first, end;
  };

  /// With the thread's first window `first` columns in, and its second `apart` further on.
  SACCADE_DEVICE void deal(Words<2> (&pixels)[kInputRows], const uint32_t* column, int first,
                           int apart) const {
    const int from = first + MmaLanes::group(lane) * kStep + MmaLanes::quad(lane);
#pragma unroll
    for (int row = 0; row < kInputRows; ++row)
      pixels[row] = {{__shfl_sync(~0U, column[row], from), __shfl_sync(~0U, column[row], from + apart)}};
  }

  /// Makes 16 columns of the output, which begin `half` after the warp's first.
  SACCADE_DEVICE void finish(const uint32_t* column, Rows rows, int first_column, int half) const {
    int sums[2 * kRows][2 * N] = {};
    Words<2> pixels[kInputRows];
#pragma unroll
    for (int side = 0; side < (kPooled ? 2 : 1); ++side) {
      deal(pixels, column, kPooled ? 16 * side : half, kPooled ? 1 : 8 * kStep);
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        if (kPooled)
          filters.multiply_and_pool(sums[2 * row + side], pixels, 2 * row);
        else
          filters.multiply(sums[2 * row], sums[2 * row + 1], pixels, row * kStep);
      }
    }

    const int quad = MmaLanes::quad(lane), own = half + MmaLanes::group(lane);
    const int columns = min(kFrameStemColumns / kStep, p.output_width - first_column);
    const int image_row = blockIdx.y * p.output_height;
    const int corner = (image_row + rows.y) * p.output_width + first_column + own;
    LeanEpilogue<2 * kRows, 2 * N, Mma::kSm> epilogue(p.epilogue, numbers + 4 * quad, 0, quad);
#pragma unroll
    for (int r = 0; r < 2 * kRows; ++r) {
      const bool wanted =
          (own + r % 2 * 8 < columns) & (r / 2 >= kFrameStemLag / kStep || rows.y >= rows.first);
      epilogue.pixel[r] = (wanted ? corner + r % 2 * 8 : kNoPixel) + r / 2 * p.output_width;
    }
    epilogue.end = (image_row + rows.end) * p.output_width;
    if (kPooled)
      epilogue.finish_leaky(sums);
    else
      epilogue.finish(sums);
  }

  const FrameStemParams<Slots>& frames;
  const StemParams& p;
  int lane;
  StemFilters<Mma, N> filters;
  const float* numbers;
};

template <class Mma, StemKind Kind, int N, int Slots>
SACCADE_DEVICE void run_frame_stem(const FrameStemParams<Slots>& p, std::true_type /*available*/) {
  const FrameStem<Mma, Kind, N, Slots> stem(p);
  const int strip = blockIdx.x * (kStemThreads / 32) + warp_index();
  await_inputs();
  if (strip < p.stem.strips) stem.run(strip);
}

template <class Mma, StemKind Kind, int N, int Slots>
SACCADE_DEVICE void run_frame_stem(const FrameStemParams<Slots>&, std::false_type /*available*/) {}

/// Empty on an architecture that lacks the instruction, where the planner never chooses it.
template <class Mma, StemKind Kind, int N, int Slots>
__global__ void __launch_bounds__(kStemThreads, kStemBlocks) frame_stem(const FrameStemParams<Slots> p) {
  run_frame_stem<Mma, Kind, N>(p, std::integral_constant<bool, (SACCADE_SM >= Mma::kSm)>());
}

template <class Mma, int N, int Slots>
Kernel frame_stem_of_kind(StemKind kind) {
  return reinterpret_cast<Kernel>(kind == StemKind::stride_1   ? frame_stem<Mma, StemKind::stride_1, N, Slots>
                                  : kind == StemKind::stride_2 ? frame_stem<Mma, StemKind::stride_2, N, Slots>
                                                               : frame_stem<Mma, StemKind::pooled, N, Slots>);
}

template <class Mma, int N>
Kernel frame_stem_of_width(StemKind kind, int slots) {
  return slots == kFewSlots ? frame_stem_of_kind<Mma, N, kFewSlots>(kind)
                            : frame_stem_of_kind<Mma, N, kManySlots>(kind);
}

template <class Mma>
Kernel frame_stem_by(StemKind kind, int n_tiles, int slots) {
  return n_tiles == 2 ? frame_stem_of_width<Mma, 2>(kind, slots) : frame_stem_of_width<Mma, 4>(kind, slots);
}

Kernel frame_stem_kernel(Multiply multiply, StemKind kind, int n_tiles, int slots) {
  switch (multiply) {
    case Multiply::int8_m16n8k32: return frame_stem_by<StemImma16832>(kind, n_tiles, slots);
    case Multiply::int8_wmma: return frame_stem_by<StemWmma>(kind, n_tiles, slots);
    default: return nullptr;
  }
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
