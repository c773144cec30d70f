// The primitives of plain x86-64, as avx512.h describes them. Include vector.h, not this.
#pragma once

#include <emmintrin.h>

namespace saccade::hal::cpu {
namespace {

inline constexpr int kLanes = 4;
inline constexpr int kRegisters = 16;
using Floats = float __attribute__((vector_size(16)));
using Ints = std::int32_t __attribute__((vector_size(16)));

/// For the low two lanes. The product is exact in double precision. The sum is rounded to odd, from which
/// rounding to a float gives what one rounding would.
SACCADE_INLINE __m128 fused_low(__m128 a, __m128 b, __m128 c) {
  const __m128d product = _mm_cvtps_pd(a) * _mm_cvtps_pd(b), addend = _mm_cvtps_pd(c);
  const __m128d sum = product + addend, part = sum - product;
  const __m128d lost = (product - (sum - part)) + (addend - part);
  const __m128i inexact = __m128i(_mm_cmpgt_pd(lost * lost, __m128d{})) & 1;
  const __m128i overshot = _mm_srli_epi64(__m128i(lost) ^ __m128i(sum), 63) & inexact;
  return _mm_cvtpd_ps(__m128d((__m128i(sum) - overshot) | inexact));
}

SACCADE_INLINE Floats fused(Floats a, Floats b, Floats c) {
  return _mm_movelh_ps(fused_low(a, b, c),
                       fused_low(_mm_movehl_ps(a, a), _mm_movehl_ps(b, b), _mm_movehl_ps(c, c)));
}

SACCADE_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
SACCADE_INLINE Floats min(Floats a, Floats b) { return _mm_min_ps(a, b); }
SACCADE_INLINE Floats max(Floats a, Floats b) { return _mm_max_ps(a, b); }
SACCADE_INLINE Floats to_floats(Ints x) { return _mm_cvtepi32_ps(__m128i(x)); }
SACCADE_INLINE unsigned positive_lanes(Floats x) { return _mm_movemask_ps(Floats(x > 0)); }

SACCADE_INLINE Ints load_wide_codes(const char* from) {
  const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(from));
  return Ints(_mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8));
}

SACCADE_INLINE Ints load_codes(const char* from) {
  const auto halves = __m128i(load_wide_codes(from));
  return Ints(_mm_unpacklo_epi16(halves, halves)) >> 16;
}

SACCADE_INLINE void store_codes(char* to, Ints x) {
  const __m128i halves = _mm_packs_epi32(__m128i(x & 0xFF), __m128i{});
  const int bytes = _mm_cvtsi128_si32(_mm_packus_epi16(halves, halves));
  std::memcpy(to, &bytes, sizeof bytes);
}

SACCADE_INLINE Ints multiply_pairs(Ints a, Ints b) { return Ints(_mm_madd_epi16(__m128i(a), __m128i(b))); }

SACCADE_INLINE Ints count_bits(Ints bits) {
  using Unsigned = std::uint32_t __attribute__((vector_size(16)));
  auto x = Unsigned(bits);
  x -= x >> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >> 2 & 0x33333333);
  x += x >> 4;
  return Ints(_mm_madd_epi16(__m128i((x & 0x000F000F) + (x >> 8 & 0x000F000F)), _mm_set1_epi16(1)));
}

}  // namespace
}  // namespace saccade::hal::cpu
