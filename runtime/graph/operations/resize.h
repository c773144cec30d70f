// Nearest and linear resizing.
#pragma once

#include <cmath>

#include "runtime/graph/operations/window.h"

namespace saccade::op {

/// Of the last two axes of an image. `sources` turns the rule into hal's tables.
struct Resize {
  enum class Sampling { floor, ceil, round_prefer_floor, round_prefer_ceil, linear };
  enum class Coordinates {
    asymmetric,
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    tf_half_pixel,
    align_corners,
  };
  Sampling sampling = Sampling::floor;
  Coordinates coordinates = Coordinates::asymmetric;
  float scale_y = 1, scale_x = 1;      ///< out = floor(in * scale)
  std::int64_t height = 0, width = 0;  ///< When not 0, the output's size; the scales are then out / in.

  static constexpr const char* kName = "resize";

  Shape infer(const Operands& in) const {
    const Shape& x = in.image(1);
    const auto size = [](std::int64_t from, float scale, std::int64_t stated) {
      if (stated != 0) return stated;
      require(scale > 0 && scale <= kMaxWindow, "it scales by {}", scale);
      return static_cast<std::int64_t>(std::floor(static_cast<float>(from) * scale));
    };
    return {x[0], x[1], size(x[2], scale_y, height), size(x[3], scale_x, width)};
  }

  /// hal::Resize's `source_y` (for `axis` 2) or `source_x` (3).
  std::vector<float> sources(int axis, std::int64_t in, std::int64_t out) const;
  void lower(Lowering& to) const {
    const hal::View input = to.image(0), output = to.output(0);
    to.emit(hal::Resize{input, output, sources(2, input.dims[2], output.dims[2]),
                        sources(3, input.dims[3], output.dims[3])});
  }
};

}  // namespace saccade::op
