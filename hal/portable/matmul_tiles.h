// Large FP32 matrix products for a GPU, with far fewer loads than MatMulKernel makes. C++14.
#pragma once

#include "hal/portable/axial.h"

namespace saccade {
namespace hal {

/// A call computes a square of the output, in registers. hal/lower/matmul_tiles.h says where it applies.
struct MatMulTilesKernel {
  static constexpr int kSide = 8;

  /// What a GPU moves with one instruction, twice.
  struct alignas(16) Row {
    float at[kSide];
  };

  MatMulKernel corners;  ///< Its output is the first element of each square.
  int64_t a_row, output_row;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const Position p = corners.walk.locate(index);
    const float* a = corners.a.elements<float>(sample) + corners.a.cell(p).offset;
    const float* b = corners.b.elements<float>(sample) + corners.b.cell(p).offset;
    Row sums[kSide] = {};
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int k = 0; k < corners.length; ++k) {
      const Row right = *reinterpret_cast<const Row*>(b + k * corners.b_step.offset);
      SACCADE_UNROLL
      for (int i = 0; i < kSide; ++i) {
        const float left = a[k * corners.a_step.offset + i * a_row];
        SACCADE_UNROLL
        for (int j = 0; j < kSide; ++j) sums[i].at[j] = fmaf(left, right.at[j], sums[i].at[j]);
      }
    }
    float* output = corners.output.elements<float>(sample) + corners.output.cell(p).offset;
    SACCADE_UNROLL
    for (int i = 0; i < kSide; ++i) *reinterpret_cast<Row*>(output + i * output_row) = sums[i];
  }
};

}  // namespace hal
}  // namespace saccade
