#include "hal/backends/cpu/simd/multiply.h"

namespace saccade::hal::cpu {
namespace {

struct DotProduct : IntegerProduct {
  /// A plain load, whose first word the instruction picks: a broadcast would take a turn in the vector pipes.
  static SACCADE_INLINE int8x8_t input(const char* word, int /*vector*/) { return load<int8x8_t>(word); }
  static SACCADE_INLINE Ints step(Ints sum, int8x8_t x, Ints w) {
    return vdotq_lane_s32(sum, vreinterpretq_s8_s32(w), x, 0);
  }
};

}  // namespace

Multiplier neon_dot_codes() {
  return make_multiplier<DotProduct>("neon.sdot", Word::four_codes, stage_words<0>);
}

}  // namespace saccade::hal::cpu
