// Picking values by index.
#pragma once

#include <string>

#include "hal/portable/axial.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// output[i] = input[i, with indices[i] in place of `axis`]. `indices` has the output's dims, and the input
/// the same rank. A negative index counts from the end, and one out of range is clamped.
struct Gather {
  View input, indices, output;
  int axis = 0;

  std::string name() const { return "gather_" + to_string(output.type); }
  Views inputs() const { return {&input, &indices}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    check_same_dims(indices, output);
    check_axis(input, axis);
    require(input.dims.size() == output.dims.size(), "its input and output differ in rank");
    if (element_count(output) == 0) return;
    for (int i = 0; i < static_cast<int>(input.dims.size()); ++i)
      require(input.dims[i] >= (i == axis ? 1 : output.dims[i]), "its input is too small");
  }

  Bound<GatherKernel> bind(Binder& binder) const {
    auto kernel = one_input_kernel<GatherKernel>(*this, binder);
    kernel.indices = bind_tensor(indices, binder);
    kernel.input_step = take_axis(kernel.input, axis);
    kernel.length = static_cast<int>(input.dims[axis]);
    kernel.walk = make_walk(output.dims, {&kernel.output.steps, &kernel.input.steps, &kernel.indices.steps});
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
