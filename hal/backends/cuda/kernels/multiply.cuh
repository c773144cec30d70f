// The multiply instructions, behind one interface.
//
// A warp sums 16 * M pixels x 8 * N channels, and whatever the instruction, a thread ends with the same share
// as `mma` gives it: rows `group` and `group + 8` of each 16, and columns 2 * `quad` and the next of each 8.
// Operands are moved in 16-byte units, so the layout of shared memory is the same for every type too.
#pragma once

#include "hal/backends/cuda/kernels/copy.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// One chunk's operands in shared memory.
struct Operands {
  const ConvParams& p;
  const char* patch;
  const char* weights;  ///< [unit][8 * N channels][16 bytes]
  const int* offsets;   ///< Of each unit, from a pixel's place in the patch.
  int first_step, steps;
  int lane;

  template <bool Narrow>
  SACCADE_DEVICE int offset(int unit) const {
    return Narrow ? p.list[unit] : offsets[unit];
  }

  /// For a word of a unit. A narrow pixel's spare elements could be NaN, so they are cleared.
  template <int ElementBytes>
  SACCADE_DEVICE uint32_t narrow_mask(int word) const {
    return ElementBytes == 1 ? ~0U : low_bytes(p.narrow_bytes - 4 * (word % 2));
  }

  template <int ElementBytes>
  SACCADE_DEVICE uint32_t narrow_word(int offset, int word) const {
    return load_words<1>(patch + offset + 4 * word).at[0] & narrow_mask<ElementBytes>(word);
  }

  /// Among narrow pixels, a unit is aligned only to a word.
  template <int ElementBytes, bool Narrow>
  SACCADE_DEVICE Words<4> unit(int offset) const {
    if (!Narrow) return load_words<4>(patch + offset);
    return {{narrow_word<ElementBytes>(offset, 0), narrow_word<ElementBytes>(offset, 1),
             narrow_word<ElementBytes>(offset, 2), narrow_word<ElementBytes>(offset, 3)}};
  }
};

/// For instructions that are older than `ldmatrix` and `cp.async`, or use no tensor cores.
struct PlainLoads {
  using Copy = PlainCopy;
  static constexpr bool kMatrixLoads = false;
  template <int M, int N, class... Unused>
  SACCADE_DEVICE static void listed_chunk(const Unused&...) {}
};

struct MmaLanes {
  SACCADE_DEVICE static int group(int lane) { return lane >> 2; }
  SACCADE_DEVICE static int quad(int lane) { return lane & 3; }
};

/// For instructions whose threads each read their own two rows of every 16.
struct OwnRows : MmaLanes, PlainLoads {
  static constexpr int kReads = 2;
  /// The row of 16 whose place a thread needs for its `read`-th load.
  SACCADE_DEVICE static int operand_row(int lane, int read) { return group(lane) + 8 * read; }
};

struct Int8 {
  using Sum = int;
  static constexpr int kElementBytes = 1;
  static constexpr bool kBits = false;
};
struct Bits : Int8 {
  static constexpr bool kBits = true;  ///< The sum counts differing bits.
};
template <int Bytes>
struct Floating {
  using Sum = float;
  static constexpr int kElementBytes = Bytes;
  static constexpr bool kBits = false;
};

// ---- Tensor cores, fed by ldmatrix. `Mma::run` takes one 16 x 8 tile through a step of 32 bytes. ----

template <class Mma, class CopyMethod>
struct MatrixLoads : Mma, MmaLanes {
  using Copy = CopyMethod;
  using Sum = typename Mma::Sum;
  static constexpr int kReads = 1;
  SACCADE_DEVICE static int operand_row(int lane, int /*read*/) { return lane & 15; }

  static constexpr bool kMatrixLoads = true;

#if SACCADE_SM >= 75
  SACCADE_DEVICE static void load_matrices(uint32_t (&to)[4], uint32_t address) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(address));
  }

  SACCADE_DEVICE static uint32_t load_word(uint32_t address) {
    uint32_t word;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(word) : "r"(address));
    return word;
  }

  /// One step's operands.
  template <int M, int N>
  struct Fragments {
    static constexpr int kStepBytes = 2 * 8 * N * kUnit;
    uint32_t a[M][4], b[N / 2][4];

    /// The place of this thread's row of the first step's weights.
    SACCADE_DEVICE static uint32_t first_weights(const char* weights, int lane) {
      return shared_address(weights) + ((lane >> 3 & 1) * 8 * N + (lane >> 4) * 8 + (lane & 7)) * kUnit;
    }
    SACCADE_DEVICE static uint32_t first_weights(const Operands& in) {
      return first_weights(in.weights, in.lane) + in.first_step * kStepBytes;
    }
    SACCADE_DEVICE void load_weights(uint32_t weights) {
#pragma unroll
      for (int n = 0; n < N / 2; ++n) load_matrices(b[n], weights + n * 16 * kUnit);
    }
    SACCADE_DEVICE void load(uint32_t weights, const int (&rows)[M], uint32_t offset) {
      load_weights(weights);
#pragma unroll
      for (int m = 0; m < M; ++m) load_matrices(a[m], rows[m] + offset);
    }
    SACCADE_DEVICE void multiply(Sum (&sums)[2 * M][2 * N]) const {
#pragma unroll
      for (int m = 0; m < M; ++m)
#pragma unroll
        for (int n = 0; n < N; ++n)
          Mma::run(sums[2 * m][2 * n], sums[2 * m][2 * n + 1], sums[2 * m + 1][2 * n],
                   sums[2 * m + 1][2 * n + 1], a[m], b[n / 2][n % 2 * 2], b[n / 2][n % 2 * 2 + 1]);
    }
  };

  /// The loop of nearly all the work. It calls `tick` before each of the first `ticks` pairs of steps.
  template <int M, int N, class Tick>
  SACCADE_DEVICE static void listed_chunk(Sum (&sums)[2 * M][2 * N], const int (&rows)[M], const Operands& in,
                                          int ticks, Tick tick) {
    using Step = Fragments<M, N>;
    int halves[M];
#pragma unroll
    for (int m = 0; m < M; ++m)
      halves[m] = anew(static_cast<int>(shared_address(in.patch)) + rows[m] + (in.lane & 16));
    uint32_t weights = Step::first_weights(in);
    const auto step = [&](int offset, int later) {
      Step f;
      f.load(weights + later * Step::kStepBytes, halves, offset);
      f.multiply(sums);
    };
    int at = in.first_step;
    const auto pair = [&] {
      step(in.p.list[at], 0), step(in.p.list[at + 1], 1);
      at += 2, weights += 2 * Step::kStepBytes;
    };
#pragma unroll 1
    for (const int end = at + 2 * ticks; at < end;) tick(), pair();
#pragma unroll 1
    while (at + 2 <= in.steps) pair();
    if (at < in.steps) step(in.p.list[at], 0);
  }

  template <int M, int N>
  SACCADE_DEVICE static void narrow_chunk(Sum (&sums)[2 * M][2 * N], const int (&rows)[M],
                                          const Operands& in) {
    using Step = Fragments<M, N>;
    const int patch = static_cast<int>(shared_address(in.patch)) + 4 * quad(in.lane);
    const uint32_t mask = in.narrow_mask<Mma::kElementBytes>(quad(in.lane));
    int own_rows[2 * M];
#pragma unroll
    for (int r = 0; r < 2 * M; ++r)
      own_rows[r] = anew(patch + __shfl_sync(~0U, rows[r / 2], group(in.lane) + r % 2 * 8));
#pragma unroll 1
    for (int step = 0; step < in.steps; ++step) {
      Step f;
      f.load_weights(Step::first_weights(in) + step * Step::kStepBytes);
#pragma unroll
      for (int i = 0; i < 4 * M; ++i)
        f.a[i / 4][i % 4] = load_word(own_rows[i / 4 * 2 + i % 2] + in.p.list[2 * step + i / 2 % 2]) & mask;
      f.multiply(sums);
    }
  }

  template <int M, int N, int Stride, bool Narrow>
  SACCADE_DEVICE static void chunk(Sum (&sums)[2 * M][2 * N], const int (&rows)[M], const Operands& in) {
    if (Narrow) return narrow_chunk<M, N>(sums, rows, in);
    using Step = Fragments<M, N>;
    uint32_t weights = Step::first_weights(in);
    const int* offsets = in.offsets + 2 * in.first_step + (in.lane >> 4);
    int offset = *offsets;
    const auto load = [&](Step& f) {
      f.load(weights, rows, shared_address(in.patch) + offset);
      weights += Stride * Step::kStepBytes;
      offset = *(offsets += 2 * Stride);  // the table has room for this look ahead
    };

    Step even, odd;
    int left = (in.steps - in.first_step + Stride - 1) / Stride;
    if (M * N > 8 && Stride == 1) {  // other warps hide the latency, and there are no registers to spare
#pragma unroll 1
      for (; left > 0; --left) load(even), even.multiply(sums);
      return;
    }
    if (Stride > 1 && left <= 0) return;
    load(even);
#pragma unroll 1
    for (; left > 2; left -= 2) load(odd), even.multiply(sums), load(even), odd.multiply(sums);
    if (left == 2) load(odd);
    even.multiply(sums);
    if (left == 2) odd.multiply(sums);
  }
#endif
};

#define SACCADE_MMA_16x8(instruction, c, a0, a1, a2, a3, b0, b1)                     \
  asm(instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : c(c0), c(c1), c(c2), c(c3)                                                   \
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1))

/// A 16 x 8 step as four of 8 x 8.
#define SACCADE_MMA_8x8(instruction)                                                                \
  asm(instruction " {%0, %1}, {%4}, {%8}, {%0, %1};" instruction                                    \
                  " {%2, %3}, {%5}, {%8}, {%2, %3};" instruction                                    \
                  " {%0, %1}, {%6}, {%9}, {%0, %1};" instruction " {%2, %3}, {%7}, {%9}, {%2, %3};" \
      : "+r"(c0), "+r"(c1), "+r"(c2), "+r"(c3)                                                      \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

#define SACCADE_MMA_RUN                                                                                  \
  SACCADE_DEVICE static void run(Sum& c0, Sum& c1, Sum& c2, Sum& c3, const uint32_t(&a)[4], uint32_t b0, \
                                 uint32_t b1)

struct Imma16832 : Int8 {
  static constexpr int kSm = 80;
  SACCADE_MMA_RUN {
    SACCADE_MMA_16x8("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32", "+r", a[0], a[1], a[2], a[3], b0, b1);
  }
};

struct Imma8816 : Int8 {
  static constexpr int kSm = 75;
  SACCADE_MMA_RUN { SACCADE_MMA_8x8("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32"); }
};

struct Hmma16816 : Floating<2> {
  static constexpr int kSm = 80;
  SACCADE_MMA_RUN {
    SACCADE_MMA_16x8("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "+f", a[0], a[1], a[2], a[3], b0,
                     b1);
  }
};

struct Hmma1688 : Floating<2> {
  static constexpr int kSm = 75;
  SACCADE_MMA_RUN {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8}, {%0, %1, %2, %3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, {%9}, {%0, %1, %2, %3};"
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
};

struct Bmma168256 : Bits {
  static constexpr int kSm = 80;
  SACCADE_MMA_RUN {
#if SACCADE_SM >= 90  // XOR is emulated there, slowly: a ^ b = (a & ~b) + (~a & b)
#define SACCADE_BMMA "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc"
    SACCADE_MMA_16x8(SACCADE_BMMA, "+r", a[0], a[1], a[2], a[3], ~b0, ~b1);
    SACCADE_MMA_16x8(SACCADE_BMMA, "+r", ~a[0], ~a[1], ~a[2], ~a[3], b0, b1);
#else
#define SACCADE_BMMA "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.xor.popc"
    SACCADE_MMA_16x8(SACCADE_BMMA, "+r", a[0], a[1], a[2], a[3], b0, b1);
#endif
  }
};

struct Bmma88128 : Bits {
  static constexpr int kSm = 75;
  SACCADE_MMA_RUN { SACCADE_MMA_8x8("mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.xor.popc"); }
};

// ---- Xavier's tensor cores, which have no ldmatrix. ----

/// INT8 is open only to `wmma` there. Its loads cannot gather pixels, so the fragments are filled by hand.
/// NVIDIA does not promise their layout: wmma_layout_kernel checks it on the chip before these kernels run.
///
/// A thread loads its word of each unit of pixels singly, and its weights of a step for 16 channels at once.
/// Two words of a pixel at once would save a Xavier few issue slots, and no reads of shared memory. But later
/// chips need two pixels' words side by side, and would spend more on moving them than on multiplying, so
/// their times would be no guide to a Xavier's.
struct Wmma : Int8, OwnRows {
  static constexpr int kSm = 72;

  template <int Width>
  SACCADE_DEVICE static void run(int (&top)[Width], int (&bottom)[Width], int n, uint32_t a0, uint32_t a1,
                                 uint32_t b0, uint32_t b1) {
    asm("wmma.mma.sync.aligned.row.col.m16n16k16.s32.s8.s8.s32 {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9}, "
        "{%10, %11}, {%0, %1, %2, %3, %4, %5, %6, %7};"
        : "+r"(top[n]), "+r"(top[n + 1]), "+r"(bottom[n]), "+r"(bottom[n + 1]), "+r"(top[n + 2]),
          "+r"(top[n + 3]), "+r"(bottom[n + 2]), "+r"(bottom[n + 3])
        : "r"(a0), "r"(a1), "r"(b0), "r"(b1));
  }

  /// A step's weights lie as [16 channels][lane][8 channels][unit], in words.
  static constexpr int kWeightsPitch = 32 * kUnit;

  /// One step's operands.
  template <int M, int N>
  struct Fragments {
    static constexpr int kStepBytes = N / 2 * kWeightsPitch;
    uint32_t a[2][2 * M];
    Words<4> b[N / 2];

    SACCADE_DEVICE void load_unit(int unit, const char* word, const int (&rows)[2 * M]) {
#pragma unroll
      for (int r = 0; r < 2 * M; ++r) a[unit][r] = load_words<1>(word + rows[r]).at[0];
    }
    SACCADE_DEVICE void multiply(int (&sums)[2 * M][2 * N]) const {
#pragma unroll
      for (int unit = 0; unit < 2; ++unit)
#pragma unroll
        for (int r = 0; r < 2 * M; r += 2)
#pragma unroll
          for (int n = 0; n < N / 2; ++n)
            run(sums[r], sums[r + 1], 4 * n, a[unit][r], a[unit][r + 1], b[n].at[unit], b[n].at[2 + unit]);
    }
  };

  template <int M, int N, int Stride, bool Narrow>
  SACCADE_DEVICE static void chunk(int (&sums)[2 * M][2 * N], const int (&rows)[2 * M], const Operands& in) {
    static_assert(Stride == 1, "this instruction's kernels do not split the sum");
    using Step = Fragments<M, N>;
    const char* patch = in.patch + 4 * quad(in.lane);
    const char* weights = in.weights + in.lane * kUnit;
    int offsets[] = {in.offset<Narrow>(0), in.offset<Narrow>(1)};
#pragma unroll 1
    for (int next = 2; next <= 2 * in.steps; next += 2, weights += Step::kStepBytes) {
      Step step;
#pragma unroll
      for (int n = 0; n < N / 2; ++n) step.b[n] = load_words<4>(weights + n * kWeightsPitch);
#pragma unroll
      for (int unit = 0; unit < 2; ++unit) {
        step.load_unit(unit, patch + offsets[unit], rows);
        offsets[unit] = in.offset<Narrow>((Narrow ? next % kListLength : next) + unit);  // the table has room
      }
      step.multiply(sums);
    }
  }
};

/// FP16 on Volta and Xavier. Each set of eight lanes multiplies its own 8 x 8 tile: four make one of 16 x 16.
struct Hmma884 : Floating<2>, PlainLoads {
  static constexpr int kSm = 70, kReads = 1;
  SACCADE_DEVICE static int group(int lane) { return (lane & 5) | (lane >> 3 & 2); }
  SACCADE_DEVICE static int quad(int lane) { return (lane >> 1 & 1) | (lane >> 2 & 2); }
  SACCADE_DEVICE static int operand_row(int lane, int /*read*/) { return group(lane) + (lane & 2) * 4; }

  template <int Width>
  SACCADE_DEVICE static void run(float (&top)[Width], float (&bottom)[Width], int n, uint32_t a0, uint32_t a1,
                                 uint32_t b0, uint32_t b1) {
    asm("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0, %1, %2, %3, %4, %5, %6, %7}, {%8, %9}, "
        "{%10, %11}, {%0, %1, %2, %3, %4, %5, %6, %7};"
        : "+f"(top[n]), "+f"(top[n + 1]), "+f"(bottom[n]), "+f"(bottom[n + 1]), "+f"(top[n + 2]),
          "+f"(top[n + 3]), "+f"(bottom[n + 2]), "+f"(bottom[n + 3])
        : "r"(a0), "r"(a1), "r"(b0), "r"(b1));
  }

  template <int M, int N, int Stride, bool Narrow>
  SACCADE_DEVICE static void chunk(float (&sums)[2 * M][2 * N], const int (&rows)[M], const Operands& in) {
    static_assert(Stride == 1, "this instruction's kernels do not split the sum");
    const char* weights = in.weights + ((in.lane >> 4) * 8 + 2 * quad(in.lane) + (in.lane & 1)) * kUnit;
#pragma unroll 1
    for (int unit = 0; unit < 2 * in.steps; ++unit, weights += 8 * N * kUnit) {
      Words<4> a[M], b[N / 2];
#pragma unroll
      for (int n = 0; n < N / 2; ++n) b[n] = load_words<4>(weights + n * 16 * kUnit);
#pragma unroll
      for (int m = 0; m < M; ++m) a[m] = in.unit<2, Narrow>(in.offset<Narrow>(unit) + rows[m]);
#pragma unroll
      for (int k = 0; k < 4; k += 2)
#pragma unroll
        for (int m = 0; m < M; ++m)
#pragma unroll
          for (int n = 0; n < N / 2; ++n)
            run(sums[2 * m], sums[2 * m + 1], 4 * n, a[m].at[k], a[m].at[k + 1], b[n].at[k], b[n].at[k + 1]);
    }
  }
};

// ---- No tensor cores: a thread multiplies its own rows by its own columns, a word at a time. ----

template <class Dot, int M, int N, bool Narrow, class Sum>
SACCADE_DEVICE void dot_units(Sum (&sums)[2 * M][2 * N], const int (&rows)[2 * M], const Operands& in,
                              int first, int end) {
  const char* weights = in.weights + (first * 8 * N + 2 * MmaLanes::quad(in.lane)) * kUnit;
#pragma unroll 1
  for (int unit = first; unit < end; ++unit, weights += 8 * N * kUnit) {
    Words<4> a[2 * M];
#pragma unroll
    for (int r = 0; r < 2 * M; ++r)
      a[r] = in.unit<Dot::kElementBytes, Narrow>(in.offset<Narrow>(unit) + rows[r]);
#pragma unroll
    for (int c = 0; c < 2 * N; ++c) {
      const Words<4> b = load_words<4>(weights + (c / 2 * 8 + c % 2) * kUnit);
#pragma unroll
      for (int w = 0; w < 4; ++w)
#pragma unroll
        for (int r = 0; r < 2 * M; ++r) sums[r][c] = Dot::add(sums[r][c], a[r].at[w], b.at[w]);
    }
  }
}

template <class Dot>
struct Scalar : Dot, OwnRows {
  template <int M, int N, int Stride, bool Narrow>
  SACCADE_DEVICE static void chunk(typename Dot::Sum (&sums)[2 * M][2 * N], const int (&rows)[2 * M],
                                   const Operands& in) {
    static_assert(Stride == 1, "these kernels do not split the sum");
    dot_units<Dot, M, N, Narrow>(sums, rows, in, 0, 2 * in.steps);
  }
};

struct Dp4a : Int8 {
  static constexpr int kSm = 61;
  SACCADE_DEVICE static int add(int sum, uint32_t a, uint32_t b) {
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
  }
};

struct Fma : Floating<4> {
  static constexpr int kSm = 50;
  SACCADE_DEVICE static float add(float sum, uint32_t a, uint32_t b) {
    return fmaf(__uint_as_float(a), __uint_as_float(b), sum);
  }
};

struct Popcount : Bits {
  static constexpr int kSm = 50;
  SACCADE_DEVICE static int add(int sum, uint32_t a, uint32_t b) { return sum + __popc(a ^ b); }
};

/// Nano and TX2 multiply FP16 at twice the rate of FP32. Short sums are made in FP16, and added up in FP32.
struct Half2 : Floating<2>, OwnRows {
  static constexpr int kSm = 53, kUnitsInFp16 = 6;

  SACCADE_DEVICE static uint32_t add(uint32_t sum, uint32_t a, uint32_t b) {
    asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
  }

  template <int M, int N, int Stride, bool Narrow>
  SACCADE_DEVICE static void chunk(float (&sums)[2 * M][2 * N], const int (&rows)[2 * M],
                                   const Operands& in) {
    static_assert(Stride == 1, "these kernels do not split the sum");
#pragma unroll 1
    for (int unit = 0; unit < 2 * in.steps; unit += kUnitsInFp16) {
      uint32_t pairs[2 * M][2 * N] = {};
      dot_units<Half2, M, N, Narrow>(pairs, rows, in, unit, min(unit + kUnitsInFp16, 2 * in.steps));
#pragma unroll
      for (int r = 0; r < 2 * M; ++r)
#pragma unroll
        for (int c = 0; c < 2 * N; ++c) {
          const float2 pair = unpack_halves(pairs[r][c]);
          sums[r][c] += pair.x + pair.y;
        }
    }
  }
};

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
