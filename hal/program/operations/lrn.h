// Local response normalisation.
#pragma once

#include <string>

#include "hal/portable/axial.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// x * (bias + alpha / size * sum of x^2 over `size` neighbouring channels)^-beta
struct LocalResponseNorm {
  View input, output;
  int size = 5;
  float alpha = 1, beta = 0.75F, bias = 1;

  std::string name() const { return "lrn_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    check_same_dims(input, output);
    check_axis(input, 1);
    require(size >= 1 && size < kMaxInt / 4, "its size is out of range");
  }

  Bound<LocalResponseNormKernel> bind(Binder& binder) const {
    auto kernel = one_input_kernel<LocalResponseNormKernel>(*this, binder);
    kernel.input_step = take_axis(kernel.input, 1);
    kernel.place = counting_steps(1);
    kernel.channels = static_cast<int>(input.dims[1]);
    kernel.size = size;
    kernel.alpha = alpha;
    kernel.beta = beta;
    kernel.bias = bias;
    kernel.walk = make_walk(output.dims, {&kernel.output.steps, &kernel.input.steps, &kernel.place});
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
