// Every kernel, for the instruction set that the including file is compiled for.
#pragma once

#include "hal/backends/cpu/simd/functions.h"
#include "hal/backends/cpu/simd/multiply.h"
#include "hal/backends/cpu/simd/pixels.h"
#include "hal/backends/cpu/simd/winograd.h"

namespace saccade::hal::cpu {
namespace {

inline Kernels make_kernels(const char* float_instruction, const Multiplier& codes,
                            const char* sign_instruction) {
  constexpr int kGroupVectors = kChannelGroup / kLanes;
  return {kLanes,
          make_multiplier<FloatProduct>(float_instruction, Word::real, stage_floats),
          codes,
          make_multiplier<SignProduct>(sign_instruction, Word::signs, stage_signs),
          multiply<DepthwiseProduct, kGroupVectors>,
          multiply<WindowMaximum, kGroupVectors>,
          multiply<WindowSum, kGroupVectors>,
          apply_epilogue,
          map_part,
          fold,
          spread_patch,
          gather_planes,
          softmax,
          any_above,
          convert_pixels};
}

}  // namespace
}  // namespace saccade::hal::cpu
