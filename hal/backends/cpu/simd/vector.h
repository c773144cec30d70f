// Vectors of the widest instruction set that the including file is compiled for.
//
// Everything in this folder has internal linkage, and calls no inline function from outside it. Otherwise the
// linker could keep one copy of a function, built for AVX-512, and hand it to callers on any processor.
#pragma once

#include <cstdint>
#include <cstring>

#include "hal/backends/cpu/kernels.h"

#define SACCADE_INLINE inline __attribute__((always_inline))

#if defined(__AVX512BW__)
#include "hal/backends/cpu/simd/avx512.h"
#elif defined(__AVX2__)
#include "hal/backends/cpu/simd/avx2.h"
#elif defined(__SSE2__)
#include "hal/backends/cpu/simd/sse2.h"
#else
#include "hal/backends/cpu/simd/neon.h"
#endif

namespace saccade::hal::cpu {
namespace {

/// Their arithmetic wraps.
using Unsigned32 = std::uint32_t __attribute__((vector_size(sizeof(Ints))));
using Unsigned16 = std::uint16_t __attribute__((vector_size(sizeof(Ints))));

template <class T>
SACCADE_INLINE T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
SACCADE_INLINE void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

SACCADE_INLINE Floats splat(float value) { return value - Floats{}; }
SACCADE_INLINE Ints splat(std::int32_t value) { return value - Ints{}; }
SACCADE_INLINE int least(int a, int b) { return a < b ? a : b; }

/// NaN gives `low`.
SACCADE_INLINE Floats clamp(Floats x, float low, float high) { return min(max(x, splat(low)), splat(high)); }

}  // namespace
}  // namespace saccade::hal::cpu
