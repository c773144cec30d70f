// Every kernel, for the instruction set that the including file is compiled for.
#pragma once

#include "hal/backends/cpu/simd/functions.h"
#include "hal/backends/cpu/simd/multiply.h"
#include "hal/backends/cpu/simd/pixels.h"
#include "hal/backends/cpu/simd/tokens.h"
#include "hal/backends/cpu/simd/winograd.h"

namespace saccade::hal::cpu {
namespace {

/// `wrapping_pairs` multiplies words of two 16-bit numbers, and leaves the bits of its sums unconverted.
inline Kernels make_kernels(const char* float_instruction, const Multiplier& codes,
                            const Multiplier& wrapping_pairs, const char* sign_instruction) {
  constexpr int kGroupVectors = kChannelGroup / kLanes;
  const Multiplier floats = make_multiplier<FloatProduct>(float_instruction, Word::real, stage_floats);
  return {kLanes,
          floats,
          codes,
          make_multiplier<SignProduct>(sign_instruction, Word::signs, stage_signs),
          multiply<DepthwiseProduct, kGroupVectors>,
          multiply<WindowMaximum, kGroupVectors>,
          multiply<WindowSum, kGroupVectors>,
          stage_raw_codes,
          apply_epilogue,
          map_part,
          fold,
          {2, floats, transform_float_input, transform_float_output},
          {4, wrapping_pairs, transform_code_input, transform_code_output},
          softmax,
          normalise,
          blend,
          any_above,
          convert_pixels};
}

}  // namespace
}  // namespace saccade::hal::cpu
