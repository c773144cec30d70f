#include "hal/backends/cpu/simd/table.h"

namespace saccade::hal::cpu {
namespace {

/// Eight products of 16 bits, which cannot overflow, added in pairs to the sums. A Cortex-A57 issues the two
/// instructions to different pipes, so this is twice as fast as multiplying widened codes.
struct PairProduct : IntegerProduct {
  static constexpr int kSums = 18;

  /// The first two codes of each word, and the last two.
  struct Halves {
    int8x8_t first, second;
  };

  static SACCADE_INLINE Halves input(const char* word, int /*vector*/) {
    const auto pairs = load<int16x4_t>(word);
    return {vreinterpret_s8_s16(vdup_lane_s16(pairs, 0)), vreinterpret_s8_s16(vdup_lane_s16(pairs, 1))};
  }

  static SACCADE_INLINE Halves weights(const char* words) {
    const Ints both = load<Ints>(words);
    return {vreinterpret_s8_s16(vmovn_s32(both)), vreinterpret_s8_s16(vshrn_n_s32(both, 16))};
  }

  static SACCADE_INLINE Ints step(Ints sum, Halves x, Halves w) {
    return vpadalq_s16(vpadalq_s16(sum, vmull_s8(x.first, w.first)), vmull_s8(x.second, w.second));
  }
};

/// Words of two 16-bit numbers, for Winograd.
struct WrappingProduct : IntegerProduct {
  static SACCADE_INLINE int16x4_t input(const char* word, int /*vector*/) { return load<int16x4_t>(word); }
  static SACCADE_INLINE int16x4x2_t weights(const char* words) {
    return vld2_s16(reinterpret_cast<const std::int16_t*>(words));
  }
  static SACCADE_INLINE Ints step(Ints sum, int16x4_t x, int16x4x2_t w) {
    return vmlal_lane_s16(vmlal_lane_s16(sum, w.val[0], x, 0), w.val[1], x, 1);
  }
  static SACCADE_INLINE Floats result(Ints sum, const char* /*start*/) { return Floats(sum); }
};

}  // namespace

Kernels neon_kernels() {
  return make_kernels(
      "neon.fmla", make_multiplier<PairProduct>("neon.smull", Word::four_codes, stage_words<0>),
      make_multiplier<WrappingProduct>("neon.smlal", Word::two_wide_codes, nullptr), "neon.cnt");
}

}  // namespace saccade::hal::cpu
