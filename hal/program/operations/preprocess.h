// From a frame to the network's input.
#pragma once

#include <array>
#include <string>

#include "hal/program/common/checks.h"
#include "hal/program/common/cost.h"

namespace saccade::hal {

/// Frame -> the network's input: colour conversion, bilinear resize between pixel centres, and padding.
/// A channel's value is (pixel in 0..255 - mean) * scale.
struct Preprocess {
  enum class Fit { stretch, letterbox, top_left };
  View output;  ///< 1 x C x H x W with C = 1 or 3. Its channels are adjacent, and its pixel stride is 4.
  Fit fit = Fit::stretch;
  bool bgr = false;
  float fill = 114;                    ///< The padding's pixel value.
  std::array<float, 3> mean{0, 0, 0};  ///< In the network's channel order, like `scale`.
  std::array<float, 3> scale{1, 1, 1};

  std::string name() const { return "preprocess_" + to_string(output.type); }
  Views inputs() const { return {}; }
  Views outputs() const { return {&output}; }
  Cost cost() const { return {}; }

  void check() const {
    require(output.dims.size() == 4 && output.dims[0] == 1 && (output.dims[1] == 1 || output.dims[1] == 3) &&
                element_count(output) > 0,
            "the network's input must be one image of 1 or 3 channels");
    require(is_fast_image(output, 4 * size_of(output.type)) && output.strides[3] == 4,
            "the network's input must have a pixel stride of 4");
  }
};

}  // namespace saccade::hal
