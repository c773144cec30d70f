// The sums of a fused stage: pixels from shared memory, and weights from global memory through L1.
#pragma once

#include "hal/backends/cuda/kernels/fused.h"
#include "hal/backends/cuda/kernels/multiply.cuh"

namespace saccade {
namespace hal {
namespace cuda {

SACCADE_DEVICE int row_of(const FusedStage& s, int cell) { return cell * s.row_multiplier >> kRowShift; }

// Each of these loads a step's operands for 16 pixels, of which a thread needs the places of `kRows`.

/// Eight bytes of each of two pixels, where there is no `ldmatrix`.
template <class Lanes>
struct PairOperands {
  static constexpr int kRows = 2;
  SACCADE_DEVICE static int row(int lane, int index) { return Lanes::group(lane) + 8 * index; }
  SACCADE_DEVICE static int entry(int lane) { return Lanes::quad(lane); }
  SACCADE_DEVICE static void load(uint32_t (&a)[4], const char* shared, const int (&rows)[kRows],
                                  int offset) {
    const Words<2> top = load_words<2>(shared + offset + rows[0]),
                   bottom = load_words<2>(shared + offset + rows[1]);
    a[0] = top.at[0], a[1] = bottom.at[0], a[2] = top.at[1], a[3] = bottom.at[1];
  }
};

/// The same bytes of narrow pixels. `mma` needs them in other registers than one load would fill.
struct WordOperands : PairOperands<MmaLanes> {
  SACCADE_DEVICE static void load(uint32_t (&a)[4], const char* shared, const int (&rows)[kRows],
                                  int offset) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      a[i] = reinterpret_cast<const volatile uint32_t*>(shared + offset + rows[i % 2])[i / 2];
  }
};

struct MatrixOperands {
  static constexpr int kRows = 1;
  SACCADE_DEVICE static int row(int lane, int /*index*/) { return lane & 15; }
  SACCADE_DEVICE static int entry(int lane) { return lane >> 4; }
#if SACCADE_SM >= 75
  SACCADE_DEVICE static void load(uint32_t (&a)[4], const char* shared, const int (&rows)[kRows],
                                  int offset) {
    MatrixLoads<Imma8816, PlainCopy>::load_matrices(a, shared_address(shared) + offset + rows[0]);
  }
#endif
};

// The instructions. `run` takes 16 pixels of 16 channels, whose weights are `b`, through a step.

template <class Mma, class CopyMethod>
struct PairsOfTiles : MmaLanes {
  using Copy = CopyMethod;
  using Operands = MatrixOperands;
  static constexpr int kSm = Mma::kSm;

  template <int Width>
  SACCADE_DEVICE static void run(int (&top)[Width], int (&bottom)[Width], int n, const uint32_t (&a)[4],
                                 const Words<4>& b) {
    Mma::run(top[n], top[n + 1], bottom[n], bottom[n + 1], a, b.at[0], b.at[1]);
    Mma::run(top[n + 2], top[n + 3], bottom[n + 2], bottom[n + 3], a, b.at[2], b.at[3]);
  }
};

struct WmmaPairs : MmaLanes {
  using Copy = PlainCopy;
  using Operands = PairOperands<Wmma>;
  static constexpr int kSm = Wmma::kSm;

  SACCADE_DEVICE static int group(int lane) { return Wmma::group(lane); }

  template <int Width>
  SACCADE_DEVICE static void run(int (&top)[Width], int (&bottom)[Width], int n, const uint32_t (&a)[4],
                                 const Words<4>& b) {
    Wmma::run(top, bottom, n, a[0], a[1], b.at[0], b.at[1]);
    Wmma::run(top, bottom, n, a[2], a[3], b.at[2], b.at[3]);
  }
};

/// What both kinds of sum need, for a group of 8 * N channels.
template <class Mul, int N>
struct SumSource {
  static constexpr int kPairBytes = 32 * kUnit, kStepBytes = N / 2 * kPairBytes;

  struct Weights {
    Words<4> pairs[N / 2];
  };

  const FusedStage& s;
  const char* shared;
  int lane, group;

  SACCADE_DEVICE const char* first_weights() const {
    return s.weights + static_cast<unsigned>(group * s.steps * kStepBytes + lane * kUnit);
  }

  SACCADE_DEVICE static Weights weights_at(const char* first, int step) {
    Weights b;
#pragma unroll
    for (int n = 0; n < N / 2; ++n) b.pairs[n] = load_global<4>(first + step * kStepBytes + n * kPairBytes);
    return b;
  }

  /// The bytes that an entry of the offsets stands for.
  SACCADE_DEVICE int offset_of(uint32_t entry) const {
    return entry + (entry >> kOffsetRowShift) * (s.tap_row_pitch - (1 << kOffsetRowShift));
  }

  /// The lanes past the area's end repeat its last pixel.
  template <class Operands, int M>
  SACCADE_DEVICE void find_rows(int (&rows)[M][Operands::kRows], int first_cell, int start) const {
#pragma unroll
    for (int m = 0; m < M; ++m)
#pragma unroll
      for (int i = 0; i < Operands::kRows; ++i) {
        const int cell = min(first_cell + 16 * m + Operands::row(lane, i), s.cells - 1);
        rows[m][i] = SharedCells{start, s.input.pitch, s.input.gap}.of(cell, row_of(s, cell));
      }
  }

  SACCADE_DEVICE int input_start() const { return s.input.at + group * s.group_bytes; }

  template <int Rows, int M>
  SACCADE_DEVICE static void add(int (&sums)[Rows][2 * N], const uint32_t (&a)[M][4], const Weights& b) {
#pragma unroll
    for (int m = 0; m < M; ++m)
#pragma unroll
      for (int n = 0; n < N / 2; ++n) Mul::run(sums[2 * m], sums[2 * m + 1], 4 * n, a[m], b.pairs[n]);
  }
};

/// A short sum, whose weights and offsets stay in registers. It has 1 or 2 steps, or else the most.
template <class Mul, int N>
class ResidentSum {
 public:
  using Source = SumSource<Mul, N>;
  static constexpr int M = slab_pixels(N == 2) / 16, kSteps = resident_steps(N == 2);

  SACCADE_DEVICE explicit ResidentSum(const Source& from) {
    const FusedStage& s = from.s;
    const char* first = from.first_weights();
    const int* entries =
        s.offsets + (s.narrow ? WordOperands::entry(from.lane) : Mul::Operands::entry(from.lane));
    const auto load_steps = [&](int step, int end) {
#pragma unroll
      for (; step < end; ++step) {
        weights[step] = Source::weights_at(first, step);
        offsets[step] = from.offset_of(__ldg(entries + step * kStepEntries)) + from.input_start();
      }
    };
    load_steps(0, 2);
    if (s.steps > 2) load_steps(2, kSteps);
  }

  SACCADE_DEVICE void multiply(int (&sums)[2 * M][2 * N], const Source& from, int first_cell) const {
    const FusedStage& s = from.s;
    if (!std::is_same<Mul, WmmaPairs>::value && s.narrow) {
      if (s.steps > 2) return take<WordOperands, kSteps>(sums, from, first_cell);
      return take<WordOperands, 2>(sums, from, first_cell);
    }
    if (s.steps > 2) return take<typename Mul::Operands, kSteps>(sums, from, first_cell);
    if (s.steps == 2) return take<typename Mul::Operands, 2>(sums, from, first_cell);
    take<typename Mul::Operands, 1>(sums, from, first_cell);
  }

 private:
  template <class Operands, int Steps>
  SACCADE_DEVICE void take(int (&sums)[2 * M][2 * N], const Source& from, int first_cell) const {
    int rows[M][Operands::kRows];
    from.template find_rows<Operands>(rows, first_cell, 0);
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      uint32_t a[M][4];
#pragma unroll
      for (int m = 0; m < M; ++m) Operands::load(a[m], from.shared, rows[m], offsets[step]);
      Source::add(sums, a, weights[step]);
    }
  }

  typename Source::Weights weights[kSteps] = {};
  int offsets[kSteps] = {};
};

/// A longer sum, for 16 * M pixels. Each step's weights are asked for during the step before, and so are its
/// pixels where there are registers for them.
template <class Mul, int M, int N, int Rows>
SACCADE_DEVICE void stream_sum(int (&sums)[Rows][2 * N], const SumSource<Mul, N>& from, int first_cell) {
  using Source = SumSource<Mul, N>;
  using Operands = typename Mul::Operands;
  constexpr bool kEarlyPixels = M * N <= 8;
  int rows[M][Operands::kRows];
  from.template find_rows<Operands>(rows, first_cell, from.input_start());
  const char* weights = from.first_weights();
  const int* entries = from.s.offsets + Operands::entry(from.lane);
  struct Step {
    typename Source::Weights b;
    int offset;
    uint32_t a[M][4];
  };
  const auto load_pixels = [&](Step& step) {
#pragma unroll
    for (int m = 0; m < M; ++m) Operands::load(step.a[m], from.shared, rows[m], step.offset);
  };
  int entry = __ldg(entries);
  const auto fetch = [&](Step& step, int ahead) {
    step.b = Source::weights_at(weights, ahead);
    step.offset = from.offset_of(entry);
    entry = __ldg(entries + (ahead + 1) * kStepEntries);
    if (kEarlyPixels) load_pixels(step);
  };
  const auto add = [&](Step& step) {
    if (!kEarlyPixels) load_pixels(step);
    Source::add(sums, step.a, step.b);
  };
  Step even, odd;
  fetch(even, 0);
  fetch(odd, 1);
  add(even);  // outside the loop, the sums need not be cleared first
  int left = from.s.steps - 1;
#pragma unroll 1
  for (; left >= 2; left -= 2, weights += 2 * Source::kStepBytes, entries += 2 * kStepEntries) {
    fetch(even, 2);
    add(odd);
    fetch(odd, 3);
    add(even);
  }
  if (left != 0) add(odd);
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
