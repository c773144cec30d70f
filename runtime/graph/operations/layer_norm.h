// Normalising each token over its channels.
#pragma once

#include <cmath>

#include "runtime/graph/operations/common.h"

namespace saccade::op {

struct LayerNorm {
  std::vector<float> scale, shift;
  float epsilon = 1e-5F;
  bool centred = true;

  static constexpr const char* kName = "layer_norm";

  Shape infer(const Operands& in) const {
    const Shape& x = in.tokens(1);
    require(static_cast<std::int64_t>(scale.size()) == x[1] && shift.size() == scale.size(),
            "it has {} scales and {} shifts for {} channels", scale.size(), shift.size(), x[1]);
    require(epsilon >= 0 && std::isfinite(epsilon), "its epsilon is {}", epsilon);
    return x;
  }

  void lower(Lowering& to) const {
    to.emit(hal::LayerNorm{to.image(0), to.output(0), scale, shift, epsilon, centred});
  }
};

}  // namespace saccade::op
