// The sums of a fused stage: pixels from shared memory, and weights from global memory through L1.
#pragma once

#include "hal/backends/cuda/kernels/fused.h"
#include "hal/backends/cuda/kernels/multiply.cuh"

namespace saccade {
namespace hal {
namespace cuda {

SACCADE_DEVICE int row_of(const FusedStage& s, int cell) { return cell * s.row_multiplier >> kRowShift; }

/// The cells that a stage computes: all of its area's, or after a gate, the live ones in any order.
struct CellList {
  int count;
  const uint16_t* cells;  ///< Null for all.

  /// The places past the end repeat the last.
  SACCADE_DEVICE int at(int place) const {
    place = min(place, count - 1);
    return cells == nullptr ? place : cells[place];
  }
};

// Each of these loads a step's operands for 16 pixels, of which a thread needs the places of `kRows`, and
// the offsets of `kUnits`.

/// A word of each unit of two pixels, where there is no `ldmatrix`.
struct WordOperands {
  static constexpr int kRows = 2, kUnits = 2;
  SACCADE_DEVICE static int row(int lane, int index) { return MmaLanes::group(lane) + 8 * index; }
  SACCADE_DEVICE static int byte(int lane) { return 4 * MmaLanes::quad(lane); }
  SACCADE_DEVICE static int entry(int /*lane*/) { return 0; }
  SACCADE_DEVICE static void load(uint32_t (&a)[4], const char* shared, const int (&rows)[kRows],
                                  const int (&offsets)[kUnits]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) a[i] = load_words<1>(shared + offsets[i / 2] + rows[i % 2]).at[0];
  }
};

struct MatrixOperands {
  static constexpr int kRows = 1, kUnits = 1;
  SACCADE_DEVICE static int row(int lane, int /*index*/) { return lane & 15; }
  SACCADE_DEVICE static int byte(int /*lane*/) { return 0; }
  SACCADE_DEVICE static int entry(int lane) { return lane >> 4; }
#if SACCADE_SM >= 75
  SACCADE_DEVICE static void load(uint32_t (&a)[4], const char* shared, const int (&rows)[kRows],
                                  const int (&offsets)[kUnits]) {
    MatrixLoads<Imma8816, PlainCopy>::load_matrices(a, shared_address(shared) + offsets[0] + rows[0]);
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
  using Operands = WordOperands;
  static constexpr int kSm = Wmma::kSm;

  template <int Width>
  SACCADE_DEVICE static void run(int (&top)[Width], int (&bottom)[Width], int n, const uint32_t (&a)[4],
                                 const Words<4>& b) {
    Wmma::run(top, bottom, n, a[0], a[1], b.at[0], b.at[2]);
    Wmma::run(top, bottom, n, a[2], a[3], b.at[1], b.at[3]);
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

  static constexpr int kUnits = Mul::Operands::kUnits;

  /// From a TapOffset for each unit; or from one, where they are neighbours.
  template <int Count>
  SACCADE_DEVICE void find_offsets(int (&offsets)[kUnits], Words<Count> entries) const {
#pragma unroll
    for (int unit = 0; unit < Count / 2; ++unit)
      offsets[unit] = entries.at[2 * unit] * s.tap_row_pitch + entries.at[2 * unit + 1];
    if (Count / 2 < kUnits) offsets[kUnits - 1] = offsets[0] + kUnit;
  }

  template <class Operands, int M>
  SACCADE_DEVICE void find_rows(int (&rows)[M][Operands::kRows], CellList cells, int first_cell,
                                int byte) const {
#pragma unroll
    for (int m = 0; m < M; ++m)
#pragma unroll
      for (int i = 0; i < Operands::kRows; ++i) {
        const int cell = cells.at(first_cell + 16 * m + Operands::row(lane, i));
        rows[m][i] = SharedCells{s.input.at + group * s.group_bytes + byte, s.input.pitch, s.input.gap}.of(
            cell, row_of(s, cell));
      }
  }

  template <int Rows, int M>
  SACCADE_DEVICE static void add(int (&sums)[Rows][2 * N], const uint32_t (&a)[M][4], const Weights& b) {
#pragma unroll
    for (int m = 0; m < M; ++m)
#pragma unroll
      for (int n = 0; n < N / 2; ++n) Mul::run(sums[2 * m], sums[2 * m + 1], 4 * n, a[m], b.pairs[n]);
  }
};

/// A short sum, whose weights and offsets stay in registers. It has 1 or 2 steps, or else the most.
///
/// It is under 2^22, so it can start at the bits of kRoundingMagic, and be read as a float with no
/// conversion.
template <class Mul, int N>
class ResidentSum {
 public:
  using Source = SumSource<Mul, N>;
  static constexpr int M = slab_pixels(N == 2) / 16, kSteps = resident_steps(N == 2), kUnits = Source::kUnits;
  using Sums = int[2 * M][2 * N];

  SACCADE_DEVICE explicit ResidentSum(const Source& source) : from(source) {
    const FusedStage& s = from.s;
    const char* first = from.first_weights();
    const TapOffset* entries =
        s.offsets + (N == 2 && s.narrow ? Mul::quad(from.lane) : Mul::Operands::entry(from.lane));
    const auto load_steps = [&](int step, int end) {
#pragma unroll
      for (; step < end; ++step) {
        weights[step] = Source::weights_at(first, step);
        Words<2 * kUnits> own;
#pragma unroll
        for (int unit = 0; unit < kUnits;
             ++unit) {  // singly, since a narrow stage's are not aligned for more
          const Words<2> entry = load_global<2>(entries + step * kStepEntries + unit);
          own.at[2 * unit] = entry.at[0], own.at[2 * unit + 1] = entry.at[1];
        }
        from.find_offsets(offsets[step], own);
      }
    };
    load_steps(0, 2);
    if (s.steps > 2) load_steps(2, kSteps);
  }

  SACCADE_DEVICE void multiply(Sums& sums, CellList cells, int first_cell) const {
    const FusedStage& s = from.s;
    if (N == 2 && s.narrow)
      return s.steps > 2 ? take_narrow<kSteps>(sums, cells, first_cell)
                         : take_narrow<2>(sums, cells, first_cell);
    if (s.steps > 2) return take<kSteps>(sums, cells, first_cell);
    return s.steps == 2 ? take<2>(sums, cells, first_cell) : take<1>(sums, cells, first_cell);
  }

  template <int Steps>
  SACCADE_DEVICE void take(Sums& sums, CellList cells, int first_cell) const {
    using Operands = typename Mul::Operands;
    int rows[M][Operands::kRows];
    from.template find_rows<Operands>(rows, cells, first_cell, Operands::byte(from.lane));
    add_steps<Steps>(sums, [&](uint32_t(&a)[4], int m, int step) {
      Operands::load(a, from.shared, rows[m], offsets[step]);
    });
  }

 private:
  /// A lane loads one column of the window, in two neighbouring rows.
  template <int Steps>
  SACCADE_DEVICE void take_narrow(Sums& sums, CellList cells, int first_cell) const {
    int rows[M][2];
    from.template find_rows<WordOperands>(rows, cells, first_cell, 0);
    const char* lower = from.shared + from.s.tap_row_pitch;
    add_steps<Steps>(sums, [&](uint32_t(&a)[4], int m, int step) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        a[i] = load_words<1>((i < 2 ? from.shared : lower) + (offsets[step][0] + rows[m][i % 2])).at[0];
    });
  }

  template <int Steps, class Load>
  SACCADE_DEVICE void add_steps(Sums& sums, Load load) const {
#pragma unroll
    for (int i = 0; i < 4 * M * N; ++i) sums[i / (2 * N)][i % (2 * N)] = bit_cast<int>(kRoundingMagic);
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      uint32_t a[M][4];
#pragma unroll
      for (int m = 0; m < M; ++m) load(a[m], m, step);
      Source::add(sums, a, weights[step]);
    }
  }

  const Source& from;
  typename Source::Weights weights[kSteps] = {};
  int offsets[kSteps][kUnits] = {};
};

/// A longer sum, for 16 * M pixels. Each step's weights are asked for during the step before, and so are its
/// pixels where there are registers for them. A thread reads `Entries` of each step's offsets.
template <class Mul, int M, int Entries, int N, int Rows>
SACCADE_DEVICE void stream_sum(int (&sums)[Rows][2 * N], const SumSource<Mul, N>& from, CellList cells,
                               int first_cell) {
  using Source = SumSource<Mul, N>;
  using Operands = typename Mul::Operands;
  constexpr bool kEarlyPixels = M * N <= 8;
  int rows[M][Operands::kRows];
  from.template find_rows<Operands>(rows, cells, first_cell, Operands::byte(from.lane));
  const char* weights = from.first_weights();
  const TapOffset* entries = from.s.offsets + Operands::entry(from.lane);
  struct Step {
    typename Source::Weights b;
    int offsets[Operands::kUnits];
    uint32_t a[M][4];
  };
  const auto load_pixels = [&](Step& step) {
#pragma unroll
    for (int m = 0; m < M; ++m) Operands::load(step.a[m], from.shared, rows[m], step.offsets);
  };
  Words<2 * Entries> entry = load_global<2 * Entries>(entries);
  const auto fetch = [&](Step& step, int ahead) {
    step.b = Source::weights_at(weights, ahead);
    from.find_offsets(step.offsets, entry);
    entry = load_global<2 * Entries>(entries + (ahead + 1) * kStepEntries);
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
