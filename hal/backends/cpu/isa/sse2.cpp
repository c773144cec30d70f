#include "hal/backends/cpu/simd/table.h"

namespace saccade::hal::cpu {

Kernels sse2_kernels() {
  return make_kernels(
      "sse2.mulps", make_multiplier<WideProduct>("sse2.pmaddwd", Word::two_wide_codes, stage_wide_codes),
      make_multiplier<WrappingProduct>("sse2.pmaddwd", Word::two_wide_codes, nullptr), "sse2.popcount");
}

}  // namespace saccade::hal::cpu
