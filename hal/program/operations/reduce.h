// Sums, means and extremes along axes.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "hal/portable/axial.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// Reduces each axis on which the output has 1 and the input more. The ranks are equal.
struct Reduce {
  using Kind = ReduceKind;
  View input, output;
  Kind kind = Kind::sum;

  std::string name() const { return "reduce_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    require(std::equal(input.dims.begin(), input.dims.end(), output.dims.begin(), output.dims.end(),
                       [](std::int64_t in, std::int64_t out) { return out == in || out == 1; }),
            "its output is not a reduction of its input");
  }

  Bound<ReduceKernel> bind(Binder& binder) const {
    auto kernel = one_input_kernel<ReduceKernel>(*this, binder);
    std::vector<std::int64_t> reduced = input.dims;
    for (std::size_t i = 0; i < reduced.size(); ++i)
      if (output.dims[i] == reduced[i]) reduced[i] = 1;
    kernel.reduced_steps = kernel.input.steps;
    kernel.reduced = merge_axes(reduced, memory_order(reduced.size(), Steps{}), {&kernel.reduced_steps});
    kernel.count = checked_product(reduced);
    kernel.walk = make_walk(output.dims, {&kernel.output.steps, &kernel.input.steps});
    kernel.kind = kind;
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
