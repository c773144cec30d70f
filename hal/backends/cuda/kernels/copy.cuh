// Copies of units from global to shared memory, in the two ways that GPUs have.
#pragma once

#include "hal/backends/cuda/kernels/conv.h"
#include "hal/backends/cuda/kernels/memory.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// Where a row of a patch comes from: a row of the input, counted through the batch, or one of these.
constexpr int kPaddingRow = -1, kUnusedRow = -2;

/// One unit of a column of pixels.
struct Gathering {
  const char* from;  ///< In the input's first row.
  unsigned pitch;    ///< Of the input's rows.
  unsigned end;      ///< The rows from this one on are not read.
  const char* padding;
  char* to;
  int step;          ///< From one row's place to the next.
  int valid;         ///< When masked, the bytes from here on become 0.
  int doubling = 0;  ///< 1 where each row at `from` stands for two.

  SACCADE_DEVICE const char* source(int row) const {
    return displace(from, static_cast<unsigned>(row) >> doubling, anew(static_cast<int>(pitch)));
  }
  SACCADE_DEVICE bool reads(int row) const { return static_cast<unsigned>(row) < end; }
};

/// Through registers, several pieces at a time so that their latencies overlap.
struct PlainCopy {
  static constexpr bool kAsynchronous = false;

  /// With `Padded`, a row that is not read gets the padding, unless it is unused.
  template <bool Masked, bool Padded, int Count>
  SACCADE_DEVICE static void gather(const int (&rows)[Count], const Gathering& g) {
    const auto written = [&](int i) { return Padded ? rows[i] != kUnusedRow : g.reads(rows[i]); };
    Words<4> data[Count] = {};
#pragma unroll
    for (int i = 0; i < Count; ++i)
      if (written(i)) data[i] = load_global<4>(!Padded || g.reads(rows[i]) ? g.source(rows[i]) : g.padding);
#pragma unroll
    for (int i = 0; i < Count; ++i) {
#pragma unroll
      for (int w = 0; w < 4; ++w) data[i].at[w] &= Masked ? low_bytes(g.valid - 4 * w) : ~0U;
      if (written(i)) *reinterpret_cast<Words<4>*>(g.to + i * g.step) = data[i];
    }
  }

  /// Copies the units at 0, Step, 2 * Step ... that are below `bytes`.
  template <int Count, int Step>
  SACCADE_DEVICE static void run(const char* from, char* to, int bytes) {
    Words<4> data[Count] = {};
#pragma unroll
    for (int i = 0; i < Count; ++i)
      if (i * Step < bytes) data[i] = load_global<4>(from + i * Step);
#pragma unroll
    for (int i = 0; i < Count; ++i)
      if (i * Step < bytes) *reinterpret_cast<Words<4>*>(to + i * Step) = data[i];
  }

  SACCADE_DEVICE static void cached(const char* from, char* to) { run<1, kUnit>(from, to, kUnit); }

  SACCADE_DEVICE static void commit() {}
  SACCADE_DEVICE static void wait(int /*pending*/) {}
};

/// With `cp.async`.
struct AsyncCopy {
  static constexpr bool kAsynchronous = true;

#if SACCADE_SM >= 80
  /// Every block reads the padding, so it goes through L1 rather than load one slice of L2.
  template <bool Masked, bool Padded, int Count>
  SACCADE_DEVICE static void gather(const int (&rows)[Count], const Gathering& g) {
#define SACCADE_GATHER(size, otherwise)                                                             \
  asm volatile(                                                                                     \
      "{ .reg .pred in, out; setp.lt.u32 in, %0, %5;"                                               \
      "@in cp.async.cg.shared.global.L2::128B [%1], [%2], " size ";" otherwise "}" ::"r"(rows[i]),  \
      "r"(shared_address(g.to) + i * g.step), "l"(g.source(rows[i])), "l"(g.padding), "r"(g.valid), \
      "r"(g.end), "n"(kUnusedRow))
#define SACCADE_PAD "setp.ne.and.s32 out, %0, %6, !in; @out cp.async.ca.shared.global [%1], [%3], 16;"
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (Masked && Padded) SACCADE_GATHER("16, %4", SACCADE_PAD);
      if (Masked && !Padded) SACCADE_GATHER("16, %4", "");
      if (!Masked && Padded) SACCADE_GATHER("16", SACCADE_PAD);
      if (!Masked && !Padded) SACCADE_GATHER("16", "");
    }
  }

  template <int Count, int Step>
  SACCADE_DEVICE static void run(const char* from, char* to, int bytes) {
#pragma unroll
    for (int at = 0; at < Count * Step; at += Step)
      if (at < bytes)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to) + at),
                     "l"(from + at));
  }

  /// One unit, through L1.
  SACCADE_DEVICE static void cached(const char* from, char* to) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from));
  }

  SACCADE_DEVICE static void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

  /// Waits until at most `pending` of the committed groups are unfinished.
  SACCADE_DEVICE static void wait(int pending) {
    asm volatile(
        "{ .reg .pred none, one; setp.eq.s32 none, %0, 0; setp.eq.s32 one, %0, 1;"
        "@none cp.async.wait_group 0; @one cp.async.wait_group 1; cp.async.wait_group 2; }" ::"r"(pending)
        : "memory");
  }
#endif
};

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
