// Normalising each token over its channels.
#pragma once

#include <string>
#include <vector>

#include "hal/program/common/cost.h"
#include "hal/program/common/tokens.h"

namespace saccade::hal {

/// y = (x - mean) / sqrt(variance + epsilon) * scale + shift
struct LayerNorm {
  View input, output;
  std::vector<float> scale, shift;
  float epsilon = 1e-5F;
  bool centred = true;  ///< Otherwise the mean is taken for 0, which is RMS normalisation.

  std::string name() const { return "layer_norm_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    check_tokens({&input});
    check_same_dims(input, output);
    require(static_cast<std::int64_t>(scale.size()) == input.dims[1] && shift.size() == scale.size(),
            "it needs a scale and a shift for each channel");
  }

  Bound<LayerNormKernel> bind(Binder& binder) const {
    return {{bind_tokens(input, binder), bind_tokens(output, binder), binder.place(scale),
             binder.place(shift), channel_count(input), epsilon, centred},
            token_count(input)};
  }
};

}  // namespace saccade::hal
