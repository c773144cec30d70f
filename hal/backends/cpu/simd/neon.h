// The primitives of plain Armv8-A, as avx512.h describes them. Include vector.h, not this.
#pragma once

#include <arm_neon.h>

namespace saccade::hal::cpu {
namespace {

inline constexpr int kLanes = 4;
inline constexpr int kRegisters = 32;
using Floats = float32x4_t;
using Ints = int32x4_t;

SACCADE_INLINE Floats fused(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
SACCADE_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return fused(a, b, c); }
SACCADE_INLINE Floats min(Floats a, Floats b) { return vminnmq_f32(a, b); }
SACCADE_INLINE Floats max(Floats a, Floats b) { return vmaxnmq_f32(a, b); }
SACCADE_INLINE Floats to_floats(Ints x) { return vcvtq_f32_s32(x); }
SACCADE_INLINE unsigned positive_lanes(Floats x) {
  return vaddvq_u32(vcgtzq_f32(x) & uint32x4_t{1, 2, 4, 8});
}

SACCADE_INLINE Ints load_codes(const char* from) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vld1_s8(reinterpret_cast<const std::int8_t*>(from)))));
}

SACCADE_INLINE void store_codes(char* to, Ints x) {
  const int8x8_t bytes = vqtbl1_s8(vreinterpretq_s8_s32(x), uint8x8_t{0, 4, 8, 12, 0, 0, 0, 0});
  std::memcpy(to, &bytes, kLanes);
}

SACCADE_INLINE Ints load_wide_codes(const char* from) {
  return vreinterpretq_s32_s16(vmovl_s8(vld1_s8(reinterpret_cast<const std::int8_t*>(from))));
}

SACCADE_INLINE Ints count_bits(Ints x) {
  return vreinterpretq_s32_u32(vpaddlq_u16(vpaddlq_u8(vcntq_u8(vreinterpretq_u8_s32(x)))));
}

}  // namespace
}  // namespace saccade::hal::cpu
