// Convolution, with its bias, activation and residual.
#pragma once

#include <optional>

#include "runtime/graph/operations/window.h"

namespace saccade::op {

/// Inputs: the image, then optionally a residual of the output's shape.
struct Conv {
  int filters = 0;
  int groups = 1;
  hal::Window window;
  Border border;
  /// [filter][window row][window column][input channel of the group]. Null once `int8` replaces it, and when
  /// a model is loaded without weights.
  Floats weights;
  std::vector<float> bias;  ///< One for each filter.
  hal::Activation activation;
  bool activate_last = false;  ///< Add the residual before the activation.
  /// XNOR: the codes are +1 where a weight is above 0 and else -1; a filter's multiplier is its mean
  /// |weight|.
  bool binary = false;
  /// As hal::Conv's `codes`, `multiplier` and `bias`: for `int8` arithmetic, or `binary` if that is set.
  struct Int8 {
    Codes codes;
    std::vector<float> multiplier, bias;
  };
  std::optional<Int8> int8;
  float published_input_multiplier = 0;  ///< yolo2_light's `input_calibration` entry, or 0.

  static constexpr const char* kName = "conv";

  Shape infer(const Operands& in) {
    Shape out = slide(in.image(in.size() == 2 ? 2 : 1), filters, window, border);
    const std::size_t count = check_filters(*this, in[0][1]);
    const auto each = static_cast<std::size_t>(filters);
    require(bias.size() == each || (int8 && !weights), "it has {} biases for {} filters", bias.size(),
            filters);
    if (int8) {
      require(int8->codes && int8->codes->size() == count && int8->multiplier.size() == each &&
                  int8->bias.size() == each,
              "its INT8 weights do not fit its shape");
    }
    require(in.size() == 1 || in[1] == out, "it adds {} to {}", to_string(in[in.size() - 1]), to_string(out));
    return out;
  }

  std::int64_t multiplies(const Operands& in, const Shape& out) const {
    return element_count(out) * window.height * window.width * (in[0][1] / groups);
  }
};

}  // namespace saccade::op
