// The primitives of AVX2 with FMA, as avx512.h describes them. Include vector.h, not this.
#pragma once

#include <immintrin.h>

namespace saccade::hal::cpu {
namespace {

inline constexpr int kLanes = 8;
inline constexpr int kRegisters = 16;
using Floats = float __attribute__((vector_size(32)));
using Ints = std::int32_t __attribute__((vector_size(32)));

SACCADE_INLINE Floats fused(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
SACCADE_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return fused(a, b, c); }
SACCADE_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
SACCADE_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
SACCADE_INLINE Floats to_floats(Ints x) { return _mm256_cvtepi32_ps(__m256i(x)); }
SACCADE_INLINE unsigned positive_lanes(Floats x) { return _mm256_movemask_ps(Floats(x > 0)); }

SACCADE_INLINE Ints load_codes(const char* from) {
  return Ints(_mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
}

SACCADE_INLINE void store_codes(char* to, Ints x) {
  const __m256i bytes = _mm256_shuffle_epi8(__m256i(x), _mm256_set1_epi32(0x0C080400));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to),
                   _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}

SACCADE_INLINE Ints load_wide_codes(const char* from) {
  return Ints(_mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
}

SACCADE_INLINE Ints multiply_pairs(Ints a, Ints b) { return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b))); }

SACCADE_INLINE Ints count_bits(Ints x) {
  const __m256i table =
      _mm256_broadcastsi128_si256(_mm_set_epi32(0x04030302, 0x03020201, 0x03020201, 0x02010100));
  const __m256i bytes = _mm256_add_epi8(_mm256_shuffle_epi8(table, __m256i(x & 0x0F0F0F0F)),
                                        _mm256_shuffle_epi8(table, __m256i(x >> 4 & 0x0F0F0F0F)));
  return Ints(_mm256_madd_epi16(_mm256_maddubs_epi16(bytes, _mm256_set1_epi8(1)), _mm256_set1_epi16(1)));
}

}  // namespace
}  // namespace saccade::hal::cpu
