#include "hal/backends/cpu/simd/table.h"

namespace saccade::hal::cpu {

Kernels avx512_kernels() {
  return make_kernels(
      "avx512.fma", make_multiplier<WideProduct>("avx512.pmaddwd", Word::two_wide_codes, stage_wide_codes),
      make_multiplier<WrappingProduct>("avx512.pmaddwd", Word::two_wide_codes, nullptr), "avx512.popcount");
}

}  // namespace saccade::hal::cpu
