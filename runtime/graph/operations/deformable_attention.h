// Deformable attention: each query blends a few places of some maps.
#pragma once

#include "runtime/graph/operations/common.h"

namespace saccade::op {

/// Inputs: the tokens of the values, offsets, logits, centres and sizes.
struct DeformableAttention {
  using Level = hal::DeformableAttention::Level;
  std::vector<Level> levels;
  int heads = 1;

  static constexpr const char* kName = "deformable_attention";

  Shape infer(const Operands& in) const {
    const Shape& values = in.tokens(5);
    const std::int64_t queries = in[1][3];
    std::int64_t cells = 0, points = 0;
    for (const Level& level : levels) {
      check_shape({level.height, level.width, level.points});
      cells += std::int64_t{level.height} * level.width;
      points += level.points;
    }
    require(cells == values[3], "its levels have {} cells, and its values {}", cells, values[3]);
    require(heads >= 1 && values[1] % heads == 0, "{} heads do not divide its channels", heads);
    check_shape({heads, points});
    const auto has = [&](std::size_t input, std::int64_t channels) {
      return in[input] == Shape{1, channels, 1, queries};
    };
    require(has(1, 2 * points * heads) && has(2, points * heads) && has(3, 2) && has(4, 2),
            "its inputs do not fit {} heads of {} points", heads, points);
    return {1, values[1], 1, queries};
  }

  std::int64_t multiplies(const Operands& in, const Shape& out) const {
    return element_count(out) * (in[2][1] / heads) * 4;
  }

  void lower(Lowering& to) const {
    to.emit(hal::DeformableAttention{to.image(0), to.input(1), to.input(2), to.input(3), to.input(4),
                                     to.output(0), levels, heads});
  }
};

}  // namespace saccade::op
