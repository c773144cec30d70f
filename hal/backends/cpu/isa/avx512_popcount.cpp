#include "hal/backends/cpu/simd/multiply.h"

namespace saccade::hal::cpu {

Multiplier avx512_popcount_signs() {
  return make_multiplier<SignProduct>("avx512.vpopcntd", Word::signs, stage_signs);
}

}  // namespace saccade::hal::cpu
