// What the two kernels for a first layer share: its weights in registers, and the sums of its windows.
#pragma once

#include "hal/backends/cuda/kernels/lean_epilogue.cuh"
#include "hal/backends/cuda/kernels/multiply.cuh"
#include "hal/backends/cuda/kernels/stem.h"

namespace saccade {
namespace hal {
namespace cuda {

// Each of these adds one row of 16 windows, or two rows, to the sums of 16 channels.

struct StemWmma {
  static constexpr int kSm = Wmma::kSm;

  template <int Width>
  SACCADE_DEVICE static void row(int (&top)[Width], int (&bottom)[Width], int n, Words<2> a, Words<2> b) {
    Wmma::run(top, bottom, n, a.at[0], a.at[1], b.at[0], b.at[1]);
  }

  template <int Width>
  SACCADE_DEVICE static void two_rows(int (&top)[Width], int (&bottom)[Width], int n, Words<2> upper,
                                      Words<2> lower, Words<2> upper_weights, Words<2> lower_weights) {
    row(top, bottom, n, upper, upper_weights);
    row(top, bottom, n, lower, lower_weights);
  }
};

struct StemImma16832 {
  static constexpr int kSm = Imma16832::kSm;

  template <int Width>
  SACCADE_DEVICE static void row(int (&top)[Width], int (&bottom)[Width], int n, Words<2> a, Words<2> b) {
#pragma unroll
    for (int i = n; i < n + 4; i += 2)
      asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, "
          "%3};"
          : "+r"(top[i]), "+r"(top[i + 1]), "+r"(bottom[i]), "+r"(bottom[i + 1])
          : "r"(a.at[0]), "r"(a.at[1]), "r"(b.at[i / 2 % 2]));
  }

  template <int Width>
  SACCADE_DEVICE static void two_rows(int (&top)[Width], int (&bottom)[Width], int n, Words<2> upper,
                                      Words<2> lower, Words<2> upper_weights, Words<2> lower_weights) {
    const uint32_t a[] = {upper.at[0], upper.at[1], lower.at[0], lower.at[1]};
#pragma unroll
    for (int i = n; i < n + 4; i += 2)
      Imma16832::run(top[i], top[i + 1], bottom[i], bottom[i + 1], a, upper_weights.at[i / 2 % 2],
                     lower_weights.at[i / 2 % 2]);
  }
};

/// For a group of 8 * N channels. Of each row of `pixels`, a thread has one pixel of each of its two windows.
template <class Mma, int N>
class StemFilters {
 public:
  SACCADE_DEVICE StemFilters(const StemParams& p, int group, int lane) {
    const uint32_t* from = p.weights + group * 3 * N * 32 + lane;
#pragma unroll
    for (int i = 0; i < 3 * N; ++i) weights[i / N][i % N / 2].at[i % 2] = __ldg(from + 32 * i);
  }

  /// The input's rows keep to the same pairs, whose registers `mma` needs side by side.
  SACCADE_DEVICE void multiply(int (&top)[2 * N], int (&bottom)[2 * N], const Words<2>* pixels,
                               int first) const {
    const int pair = first % 2, single = 2 - 2 * pair;
#pragma unroll
    for (int n = 0; n < N / 2; ++n) {
      Mma::two_rows(top, bottom, 4 * n, pixels[first + pair], pixels[first + pair + 1], weights[pair][n],
                    weights[pair + 1][n]);
      Mma::row(top, bottom, 4 * n, pixels[first + single], weights[single][n]);
    }
  }

  SACCADE_DEVICE void multiply_and_pool(int (&largest)[2 * N], const Words<2>* pixels, int first) const {
    int sums[4][2 * N] = {};
    multiply(sums[0], sums[1], pixels, first);
    multiply(sums[2], sums[3], pixels, first + 1);
#pragma unroll
    for (int c = 0; c < 2 * N; ++c)
      largest[c] = max(max(max(sums[0][c], sums[1][c]), sums[2][c]), sums[3][c]);
  }

 private:
  Words<2> weights[3][N / 2];
};

/// Copies a group's numbers to shared memory. All the block's threads call it.
template <int N>
SACCADE_DEVICE const float* share_numbers(const StemParams& p, int group) {
  constexpr int kNumbers = Epilogue::kRows * 8 * N;
  __shared__ float4 numbers[kNumbers / 4];
  if (threadIdx.x < kNumbers / 4)
    numbers[threadIdx.x] =
        __ldg(reinterpret_cast<const float4*>(p.epilogue.numbers + group * kNumbers) + threadIdx.x);
  __syncthreads();
  return &numbers[0].x;
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
