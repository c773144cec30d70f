#include "hal/backends/cpu/simd/multiply.h"

namespace saccade::hal::cpu {
namespace {

struct DotProduct : IntegerProduct {
  // Given the intrinsic, GCC copies every sum to another register and back.
  static SACCADE_INLINE Ints step(Ints sum, Ints x, Ints w) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
    return sum;
  }
};

}  // namespace

Multiplier avx512_vnni_codes() {
  return make_multiplier<DotProduct>("avx512.vpdpbusd", Word::four_unsigned, stage_words<0x80808080>);
}

}  // namespace saccade::hal::cpu
