// Moving and converting values.
#pragma once

#include <string>

#include "hal/portable/elementwise.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// The views have equal dims. With strides this is every transpose, slice, broadcast and conversion.
struct Copy {
  View input, output;

  std::string name() const { return "copy_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const { check_same_dims(input, output); }

  Bound<CopyKernel> bind(Binder& binder) const {
    auto kernel = one_input_kernel<CopyKernel>(*this, binder);
    kernel.walk = make_walk(output.dims, {&kernel.output.steps, &kernel.input.steps});
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
