// What kernels and their launchers share. Every kernel takes one struct, by value. C++14.
#pragma once

#include "hal/portable/geometry.h"
#include "hal/portable/numerics.h"

namespace saccade {
namespace hal {
namespace cuda {

/// The address of a `__global__` function.
using Kernel = const void*;

/// Kernels move channels in units of this many bytes.
constexpr int kUnit = 16;

/// Division of numbers below 2^31 by a multiply and a shift.
struct Divisor {
  int value;
  uint32_t multiplier, shift;

  SACCADE_PORTABLE int divide(int n) const {
#ifdef __CUDA_ARCH__
    const uint32_t high = __umulhi(n, multiplier);
#else
    const auto high = static_cast<uint32_t>(static_cast<uint64_t>(n) * multiplier >> 32);
#endif
    return static_cast<int>((high + n) >> shift);
  }
};

inline Divisor make_divisor(int value) {
  uint32_t shift = 0;
  while ((uint64_t{1} << shift) < static_cast<uint64_t>(value)) ++shift;
  return {value, static_cast<uint32_t>((((uint64_t{1} << shift) - value) << 32) / value + 1), shift};
}

/// The pixels of a batch of dense images, numbered from 0 across images, rows and columns.
struct Pixels {
  char* data;
  int stride;  ///< Bytes.

  SACCADE_PORTABLE char* at(int pixel) const { return data + static_cast<int64_t>(pixel) * stride; }
};

struct Span {
  const char* data;
  unsigned bytes;
};

/// The kernels compute these from half of their argument.
SACCADE_PORTABLE bool takes_half(Activation::Kind kind) {
  return kind == Activation::silu || kind == Activation::mish;
}

/// From Ampere on, one instruction rounds two numbers to codes and packs them. Its ties can fall the other
/// way than those of `quantise_bits`, so it is only for the activations that may differ by a step anyway.
/// `gain` and `offset` are then 1 / scale and the zero point.
SACCADE_PORTABLE constexpr bool rounds_by_conversion(int sm) { return sm >= 80; }

/// How a residual's code is dequantised with no conversion. Floats are 2^-149 apart on both sides of the
/// least normal one, so its bits plus (code - zero point) are a float. One multiply-add scales that and takes
/// the least normal one out again, exactly. A scale times 2^149 would overflow, so the product is too small
/// by 2^kResidualShift until it is added. That suits scales from the quantiser's least, 1e-20, to 1e11.
constexpr int kLeastNormal = 1 << 23, kResidualShift = 58;

/// What happens to a convolution's sums on their way to memory.
struct Epilogue {
  /// The rows of `numbers`, each with a float for every channel.
  enum Row { multiplier, bias, gain, offset, residual_scale, residual_origin, sign_threshold, kRows };

  Pixels output;    ///< Null when only `signs` is wanted.
  Pixels residual;  ///< Null, or of the output's type.
  Pixels signs;     ///< Null, or one bit a channel for a 1-bit convolution to read.
  Type type;
  int channels;
  Activation activation;
  bool activate_last;
  bool tanh;      ///< Mish may use the `tanh` instruction, whose eleven bits are plenty for INT8.
  bool converts;  ///< See `rounds_by_conversion`.
  /// When its value is not 0, it is the output's width before each pixel is doubled in both directions.
  Divisor upsample;
  const float* numbers;
};

/// A thread stores its `count` channels in runs of at most 16 bytes. This is the length of the run that
/// begins at `start`. Neighbouring threads' runs are adjacent in memory, so that their stores fill whole
/// sectors.
SACCADE_PORTABLE constexpr int run_length(int count, int start, int element_bytes) {
  int run = kUnit / element_bytes;
  while (run > count - start && run > 1) run /= 2;
  return run;
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
