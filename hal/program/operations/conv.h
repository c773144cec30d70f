// Convolution, with its bias, activation and residual.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hal/portable/windowed.h"
#include "hal/program/common/binding.h"
#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// sum = weights . input, over the window
/// y   = activate(fmaf(sum, multiplier[k], bias[k])), and then y + residual if there is one
struct Conv {
  using Arithmetic = hal::Arithmetic;
  View input, output;
  std::optional<View> residual;
  Window window;
  int groups = 1;
  Arithmetic arithmetic = Arithmetic::floating;
  /// Both are [output channel][window row][window column][input channel of the group].
  std::shared_ptr<const std::vector<float>> weights;
  std::shared_ptr<const std::vector<std::int8_t>> codes;
  std::vector<float> multiplier, bias;
  Activation activation;
  bool activate_last = false;  ///< Add the residual before the activation, as ResNet does.

  std::string name() const {
    if (arithmetic == Arithmetic::binary) return "conv_b1";
    if (arithmetic == Arithmetic::int8) return "conv_i8";
    return input.type == Type::f16 ? "conv_f16" : "conv_f32";
  }
  Views inputs() const { return residual ? Views{&input, &*residual} : Views{&input}; }
  Views outputs() const { return {&output}; }
  Cost cost() const {
    const int float_bits = input.type == Type::f16 ? 16 : 32;
    const int code_bits = arithmetic == Arithmetic::int8 ? 8 : 1;
    const int bits = arithmetic == Arithmetic::floating ? float_bits : code_bits;
    return {weight_count(*this) * pixel_count(output), weight_count(*this) * bits / 8};
  }

  void check() const {
    // So many products of -128 and -128 still fit in 32 bits.
    constexpr std::int64_t kMaxInt8Sum = (1 << 17) - 1;
    check_images(input, output);
    check_window(window, output);
    if (residual) check_same_dims(*residual, output);
    require(multiplier.empty() || static_cast<std::int64_t>(multiplier.size()) == output.dims[1],
            "it needs a multiplier for each output channel");
    const std::int64_t length =
        arithmetic == Arithmetic::floating ? check_filter(*this, weights) : check_filter(*this, codes);
    if (arithmetic != Arithmetic::int8) return;
    require(input.type == Type::i8, "an INT8 convolution needs an INT8 input");
    require(length <= kMaxInt8Sum, "its INT8 sums are too long for 32 bits");
  }

  Bound<ConvKernel> bind(Binder& binder) const {
    auto kernel = filter_kernel<ConvKernel>(*this, binder);
    kernel.has_residual = residual.has_value();
    if (residual) kernel.residual = bind_image(*residual, binder);
    kernel.activate_last = activate_last;
    kernel.arithmetic = arithmetic;
    if (arithmetic == Arithmetic::floating) {
      kernel.weights = binder.place(*weights);
    } else {
      kernel.codes = binder.place(*codes);
    }
    kernel.multiplier = binder.place(multiplier);
    return {kernel, element_count(output)};
  }
};

}  // namespace saccade::hal
