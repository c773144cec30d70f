// Transposed convolution.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hal/portable/windowed.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// Transposed convolution: input (y, x) reaches output (y * stride - pad + row * dilation, ...).
struct Deconv {
  View input, output;
  Window window;
  int groups = 1;
  std::shared_ptr<const std::vector<float>> weights;  ///< Laid out as Conv's.
  std::vector<float> bias;
  Activation activation;

  std::string name() const { return "deconv_" + to_string(output.type); }
  Views inputs() const { return {&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const {
    return {weight_count(*this) * pixel_count(input), weight_count(*this) * size_of(Type::f32)};
  }

  void check() const {
    check_images(input, output);
    check_window(window, input);
    check_filter(*this, weights);
  }

  Bound<DeconvKernel> bind(Binder& binder) const {
    auto kernel = filter_kernel<DeconvKernel>(*this, binder);
    kernel.weights = binder.place(*weights);
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
