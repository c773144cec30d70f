#include "hal/backends/cpu/simd/table.h"

namespace saccade::hal::cpu {

Kernels avx2_kernels() {
  return make_kernels(
      "avx2.fma", make_multiplier<WideProduct>("avx2.pmaddwd", Word::two_wide_codes, stage_wide_codes),
      make_multiplier<WrappingProduct>("avx2.pmaddwd", Word::two_wide_codes, nullptr), "avx2.popcount");
}

}  // namespace saccade::hal::cpu
