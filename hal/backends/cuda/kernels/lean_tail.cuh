// A 1x1 layer at the end of a lean kernel, where each warp has all the channels of its pixels.
//
// The four threads that share a pixel hold a quarter of its codes each. A sum may take its terms in any
// order, so those are `mma`'s operands as they are, and a thread's weights are the same quarter of a filter.
#pragma once

#include "hal/backends/cuda/kernels/lean_epilogue.cuh"
#include "hal/backends/cuda/kernels/multiply.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// The next commit covers it.
template <class Copy, class T>
SACCADE_DEVICE void copy_tail(const ConvParams& p, char* shared) {
  const char* from = reinterpret_cast<const char*>(p.tail.numbers);
#pragma unroll 1
  for (int at = threadIdx.x * kUnit; at < p.tail_groups * tail_group_bytes(T::kGroup);
       at += T::kThreads * kUnit)
    Copy::template run<1, kUnit>(from + at, shared + p.tail_at + at, kUnit);
}

/// For the pixels that `first` has finished.
template <class Mul, int Rows, int Count, Activations Has>
SACCADE_DEVICE void run_tail(const ConvParams& p, const LeanEpilogue<Rows, Count, Mul::kSm, Has>& first,
                             const char* shared, int lane) {
  constexpr int kInputs = 4 * Count, kWords = Count / 4, kTiles = kTailGroup / 8;
  const int quad = Mul::quad(lane);
#pragma unroll 1
  for (int group = 0; group < p.tail_groups; ++group) {
    const char* constants = shared + p.tail_at + group * tail_group_bytes(kInputs);
    int sums[Rows][2 * kTiles] = {};
#pragma unroll
    for (int n = 0; n < kTiles; ++n) {
      const Words<kWords> b = load_words<kWords>(constants + kTailNumbersBytes + (32 * n + lane) * Count);
#pragma unroll
      for (int i = 0; i < kWords / 2 * (Rows / 2); ++i) {
        const int w = i / (Rows / 2) * 2, r = i % (Rows / 2) * 2;
        const uint32_t a[] = {first.code(r, w), first.code(r + 1, w), first.code(r, w + 1),
                              first.code(r + 1, w + 1)};
        Imma16832::run(sums[r][2 * n], sums[r][2 * n + 1], sums[r + 1][2 * n], sums[r + 1][2 * n + 1], a,
                       b.at[w], b.at[w + 1]);
      }
    }
    LeanEpilogue<Rows, 2 * kTiles, Mul::kSm, Has> epilogue(
        p.tail, reinterpret_cast<const float*>(constants) + 4 * quad, group * kTailGroup, quad);
#pragma unroll
    for (int r = 0; r < Rows; ++r) epilogue.pixel[r] = first.pixel[r];
    epilogue.end = first.end;
    epilogue.finish(sums);
  }
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
