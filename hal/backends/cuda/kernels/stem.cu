// A first layer of 3x3 in INT8, whose pixels are single words.
//
// Such a layer has few multiplies for each output, so its time goes on everything else. Here the weights stay
// in registers, and the pixels go to registers from global memory: the four threads that share a row of an
// `mma` load four neighbouring pixels, which is one row of a window. Each is loaded once for all the windows
// below it.

#include "hal/backends/cuda/kernels/stem.cuh"

namespace saccade {
namespace hal {
namespace cuda {

template <class Mma, StemKind Kind, int N>
class Stem {
 public:
  SACCADE_DEVICE explicit Stem(const StemParams& params)
      : p(params),
        lane(lane_index()),
        filters(p, blockIdx.x, lane),
        numbers(share_numbers<N>(p, blockIdx.x)) {}

  /// Each strip's pixels are asked for before the one ahead of it is finished.
  SACCADE_DEVICE void run(int first, int step) const {
    if (first >= p.strips) return;
    Words<2> pixels[kInputRows];
    Place next = place_of(first);
    load(pixels, next);
#pragma unroll 1
    for (int strip = first; strip < p.strips; strip += step) {
      const Place place = next;
      Sums sums = {};
#pragma unroll
      for (int row = 0; row < stem_rows(Kind); ++row) {
        if (kPooled)
          filters.multiply_and_pool(sums[row], pixels, 2 * row);
        else
          filters.multiply(sums[2 * row % kRows], sums[(2 * row + 1) % kRows], pixels, row * kStep);
      }
      if (strip + step < p.strips) load(pixels, next = place_of(strip + step));
      finish(sums, place);
    }
  }

 private:
  static constexpr bool kPooled = Kind == StemKind::pooled;
  static constexpr int kStep = Kind == StemKind::stride_1 ? 1 : 2;  ///< Input pixels for each output pixel.
  static constexpr int kRows = 8;                                   ///< Of a thread's sums.
  static constexpr int kInputRows = (stem_rows(Kind) - 1) * kStep + (kPooled ? 4 : 3);
  /// From a thread's first window to its second. With pooling, they are neighbours.
  static constexpr int kApart = kPooled ? 1 : 8 * kStep;

  using Sums = int[kRows][2 * N];

  /// Of a strip's first output.
  struct Place {
    int image, y, x;
  };

  SACCADE_DEVICE Place place_of(int strip) const {
    const int band = p.strips_across.divide(strip), image = p.strips_down.divide(band);
    return {image, (band - image * p.strips_down.value) * stem_rows(Kind),
            (strip - band * p.strips_across.value) * stem_columns(Kind)};
  }

  SACCADE_DEVICE void finish(const Sums& sums, Place place) const {
    const int quad = MmaLanes::quad(lane), column = place.x + MmaLanes::group(lane);
    LeanEpilogue<kRows, 2 * N, Mma::kSm> epilogue(p.epilogue, numbers + 4 * quad, blockIdx.x * 8 * N, quad);
    const int corner = (place.image * p.output_height + place.y) * p.output_width + column;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int down = kPooled ? r : r / 2, across = kPooled ? 0 : r % 2 * 8;
      epilogue.pixel[r] =
          (column + across < p.output_width ? corner + across : kNoPixel) + down * p.output_width;
    }
    epilogue.end = (place.image + 1) * p.output_height * p.output_width;
    if (kPooled)
      epilogue.finish_leaky(sums);
    else
      epilogue.finish(sums);
  }

  /// The fourth pixel of a window's row meets weights of 0.
  SACCADE_DEVICE void load(Words<2> (&pixels)[kInputRows], Place place) const {
    const int image = place.image, top = place.y * kStep - p.pad_top, left = place.x * kStep - p.pad_left;
    const int x = left + MmaLanes::group(lane) * kStep + MmaLanes::quad(lane);
    const char* from = anew(
        reinterpret_cast<const char*>(p.input + (static_cast<int>((image * p.height + top) * p.width) + x)));
    const auto pixel = [&](int row, int window) {
      return load_global<1>(displace(from, row, 4 * p.width) + 4 * kApart * window).at[0];
    };
    if (min(top, left) >= 0 && top + kInputRows <= p.height && left + 7 * kStep + kApart + 4 <= p.width) {
#pragma unroll
      for (int row = 0; row < kInputRows; ++row) pixels[row] = {{pixel(row, 0), pixel(row, 1)}};
      return;
    }
#pragma unroll
    for (int i = 0; i < 2 * kInputRows; ++i) {
      const bool inside = (static_cast<unsigned>(top + i / 2) < p.height) &
                          (static_cast<unsigned>(x + i % 2 * kApart) < p.width);
      pixels[i / 2].at[i % 2] = inside ? pixel(i / 2, i % 2) : p.padding;
    }
  }

  const StemParams& p;
  int lane;
  StemFilters<Mma, N> filters;
  const float* numbers;
};

template <class Mma, StemKind Kind, int N>
SACCADE_DEVICE void run_stem(const StemParams& p, std::true_type /*available*/) {
  constexpr int kWarps = kStemThreads / 32;
  const Stem<Mma, Kind, N> stem(p);
  await_inputs();
  stem.run(blockIdx.y * kWarps + warp_index(), gridDim.y * kWarps);
}

template <class Mma, StemKind Kind, int N>
SACCADE_DEVICE void run_stem(const StemParams&, std::false_type /*available*/) {}

/// Empty on an architecture that lacks the instruction, where the planner never chooses it.
template <class Mma, StemKind Kind, int N>
__global__ void __launch_bounds__(kStemThreads, kStemBlocks) stem(const StemParams p) {
  run_stem<Mma, Kind, N>(p, std::integral_constant<bool, (SACCADE_SM >= Mma::kSm)>());
}

template <class Mma, int N>
Kernel of_kind(StemKind kind) {
  return reinterpret_cast<Kernel>(kind == StemKind::stride_1   ? stem<Mma, StemKind::stride_1, N>
                                  : kind == StemKind::stride_2 ? stem<Mma, StemKind::stride_2, N>
                                                               : stem<Mma, StemKind::pooled, N>);
}

template <class Mma>
Kernel of_width(StemKind kind, int n_tiles) {
  return n_tiles == 2 ? of_kind<Mma, 2>(kind) : of_kind<Mma, 4>(kind);
}

Kernel stem_kernel(Multiply multiply, StemKind kind, int n_tiles) {
  switch (multiply) {
    case Multiply::int8_m16n8k32: return of_width<StemImma16832>(kind, n_tiles);
    case Multiply::int8_wmma: return of_width<StemWmma>(kind, n_tiles);
    default: return nullptr;
  }
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
