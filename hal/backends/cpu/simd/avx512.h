// The primitives of AVX-512 (F, BW, DQ and VL). Include vector.h, not this.
#pragma once

// GCC 12 takes the unused operands inside its own intrinsics for uninitialised variables.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

namespace saccade::hal::cpu {
namespace {

inline constexpr int kLanes = 16;
inline constexpr int kRegisters = 32;
using Floats = float __attribute__((vector_size(64)));
using Ints = std::int32_t __attribute__((vector_size(64)));

/// `fused` rounds once everywhere. `multiply_add` is whatever is fastest.
SACCADE_INLINE Floats fused(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
SACCADE_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return fused(a, b, c); }
/// Both give `b` where `a` is NaN.
SACCADE_INLINE Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
SACCADE_INLINE Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
SACCADE_INLINE Floats to_floats(Ints x) { return _mm512_cvtepi32_ps(__m512i(x)); }
/// A bit for each lane that is above 0.
SACCADE_INLINE unsigned positive_lanes(Floats x) { return _mm512_cmp_ps_mask(x, Floats{}, _CMP_GT_OQ); }

/// A code for each lane.
SACCADE_INLINE Ints load_codes(const char* from) {
  return Ints(_mm512_cvtepi8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}
/// Stores the low byte of each lane.
SACCADE_INLINE void store_codes(char* to, Ints x) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(__m512i(x)));
}

/// These store only the first `lanes`.
SACCADE_INLINE void store_some_codes(char* to, Ints x, int lanes) {
  _mm_mask_storeu_epi8(to, static_cast<__mmask16>((1U << lanes) - 1), _mm512_cvtepi32_epi8(__m512i(x)));
}
SACCADE_INLINE void store_some(char* to, Floats x, int lanes) {
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << lanes) - 1), x);
}

/// Two codes for each lane, of 16 bits each; and the sum of such pairs' products.
SACCADE_INLINE Ints load_wide_codes(const char* from) {
  return Ints(_mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
}
SACCADE_INLINE Ints multiply_pairs(Ints a, Ints b) { return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b))); }

SACCADE_INLINE Ints count_bits(Ints x) {
#ifdef __AVX512VPOPCNTDQ__
  return Ints(_mm512_popcnt_epi32(__m512i(x)));
#else
  const __m512i table = _mm512_set4_epi32(0x04030302, 0x03020201, 0x03020201, 0x02010100);
  const __m512i bytes = _mm512_add_epi8(_mm512_shuffle_epi8(table, __m512i(x & 0x0F0F0F0F)),
                                        _mm512_shuffle_epi8(table, __m512i(x >> 4 & 0x0F0F0F0F)));
  return Ints(_mm512_madd_epi16(_mm512_maddubs_epi16(bytes, _mm512_set1_epi8(1)), _mm512_set1_epi16(1)));
#endif
}

}  // namespace
}  // namespace saccade::hal::cpu
