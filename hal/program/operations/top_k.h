// The largest or smallest values along an axis.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "hal/portable/axial.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// The best `output.dims[axis]` entries in order; the earlier of equals comes first.
struct TopK {
  View input, output, indices;
  int axis = 0;
  bool largest = true;

  std::string name() const { return "top_k_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output, &indices}; }
  Cost cost() const { return {}; }

  void check() const {
    check_same_dims(indices, output);
    check_axis(input, axis);
    check_axis(output, axis);
    std::vector<std::int64_t> dims = input.dims;
    dims[axis] = std::min(dims[axis], output.dims[axis]);
    require(dims == output.dims, "its output is not a part of its input");
  }

  Bound<TopKKernel> bind(Binder& binder) const {
    auto kernel = one_input_kernel<TopKKernel>(*this, binder);
    kernel.indices = bind_tensor(indices, binder);
    const std::vector<int> axes = memory_order(input.dims.size(), kernel.input.steps);
    kernel.input_step = take_axis(kernel.input, axis);
    kernel.output_step = take_axis(kernel.output, axis);
    kernel.indices_step = take_axis(kernel.indices, axis);
    kernel.place = counting_steps(axis);
    kernel.length = static_cast<int>(input.dims[axis]);
    kernel.keep = static_cast<int>(output.dims[axis]);
    kernel.largest = largest;
    kernel.walk = merge_axes(
        input.dims, axes, {&kernel.input.steps, &kernel.output.steps, &kernel.indices.steps, &kernel.place});
    return {kernel, element_count(input)};
  }
};

}  // namespace saccade::hal
