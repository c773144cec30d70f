// A function of each pair of values.
#pragma once

#include <string>

#include "hal/portable/elementwise.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// The three views have equal dims: broadcasting is a stride of 0. Comparisons give 0 or 1.
struct Binary {
  using Kind = BinaryKind;
  View a, b, output;
  Kind kind = Kind::add;
  Activation activation;

  std::string name() const { return "binary_" + to_string(output.type); }
  Views inputs() const { return {&a, &b}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    check_same_dims(a, output);
    check_same_dims(b, output);
  }

  Bound<BinaryKernel> bind(Binder& binder) const {
    auto kernel = two_input_kernel<BinaryKernel>(*this, binder);
    kernel.walk = make_walk(output.dims, {&kernel.output.steps, &kernel.a.steps, &kernel.b.steps});
    kernel.kind = kind;
    kernel.activation = activation;
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
