// Matrix products.
#pragma once

#include <algorithm>
#include <string>

#include "hal/portable/axial.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// a[..., m, k] x b[..., k, n]. The ranks and the leading dims are equal.
struct MatMul {
  View a, b, output;

  std::string name() const { return "matmul_" + to_string(output.type); }
  Views inputs() const { return {&a, &b}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {element_count(output) * a.dims.back(), 0}; }

  void check() const {
    const std::size_t rank = output.dims.size();
    require(rank >= 2 && a.dims.size() == rank && b.dims.size() == rank &&
                std::equal(a.dims.begin(), a.dims.end() - 1, output.dims.begin()) &&
                std::equal(b.dims.begin(), b.dims.end() - 2, output.dims.begin()) &&
                a.dims.back() == b.dims[rank - 2] && b.dims.back() == output.dims.back(),
            "its matrices' shapes do not agree");
  }

  Bound<MatMulKernel> bind(Binder& binder) const {
    auto kernel = two_input_kernel<MatMulKernel>(*this, binder);
    const std::size_t rank = output.dims.size();
    kernel.a_step = take_axis(kernel.a, rank - 1);
    kernel.b_step = take_axis(kernel.b, rank - 2);
    kernel.length = static_cast<int>(a.dims.back());
    kernel.walk = make_walk(output.dims, {&kernel.output.steps, &kernel.a.steps, &kernel.b.steps});
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
