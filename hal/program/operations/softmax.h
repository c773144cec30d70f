// Softmax along an axis.
#pragma once

#include <string>
#include <vector>

#include "hal/portable/axial.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

struct Softmax {
  View input, output;
  int axis = 1;

  std::string name() const { return "softmax_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    check_same_dims(input, output);
    check_axis(input, axis);
  }

  Bound<SoftmaxKernel> bind(Binder& binder) const {
    auto kernel = one_input_kernel<SoftmaxKernel>(*this, binder);
    kernel.input_step = take_axis(kernel.input, axis);
    kernel.output_step = take_axis(kernel.output, axis);
    kernel.length = static_cast<int>(output.dims[axis]);
    std::vector<std::int64_t> rows = output.dims;
    rows[axis] = 1;
    kernel.walk = make_walk(rows, {&kernel.output.steps, &kernel.input.steps});
    return {kernel, checked_product(rows)};
  }
};

}  // namespace saccade::hal
