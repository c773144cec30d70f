// A function of each value.
#pragma once

#include <string>

#include "hal/portable/elementwise.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

struct Unary {
  using Kind = UnaryKind;
  View input, output;
  Kind kind = Kind::activation;
  Activation activation;
  float alpha = 1, beta = 0;

  std::string name() const { return "unary_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const { check_same_dims(input, output); }

  Bound<UnaryKernel> bind(Binder& binder) const {
    auto kernel = one_input_kernel<UnaryKernel>(*this, binder);
    kernel.walk = make_walk(output.dims, {&kernel.output.steps, &kernel.input.steps});
    kernel.kind = kind;
    kernel.activation = activation;
    kernel.alpha = alpha;
    kernel.beta = beta;
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
