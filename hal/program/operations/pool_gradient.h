// The gradient of max and average pooling.
#pragma once

#include <string>

#include "hal/portable/pool_gradient.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// From the `gradient` to a Pool's output, that to its `input`. Of equal maxima the first takes all, as in
/// Caffe and PyTorch.
struct PoolGradient {
  View input, gradient, output;
  PoolKind kind = PoolKind::max;
  Window window;
  int pad_bottom = 0, pad_right = 0;

  std::string name() const { return "pool_gradient_" + to_string(output.type); }
  Views inputs() const { return {&input, &gradient}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    check_images(input, gradient);
    check_same_dims(input, output);
    check_window(window, gradient);
    require(input.dims[1] == gradient.dims[1], "its input and gradient differ in channels");
  }

  Bound<PoolGradientKernel> bind(Binder& binder) const {
    auto kernel = pooling_kernel<PoolGradientKernel>(*this, binder);
    kernel.gradient = bind_image(gradient, binder);
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
