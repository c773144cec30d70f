// What an operation costs, counted the same way for every backend.
#pragma once

#include <cstdint>

#include "hal/program/common/view.h"

namespace saccade::hal {

/// For one sample, and beyond reading and writing its views.
struct Cost {
  std::int64_t multiplies = 0;
  std::int64_t weight_bytes = 0;
};

inline std::int64_t pixel_count(const View& image) { return image.dims[0] * image.dims[2] * image.dims[3]; }

/// Of a Conv or a Deconv.
template <class Op>
std::int64_t weight_count(const Op& op) {
  return op.output.dims[1] * op.window.height * op.window.width * (op.input.dims[1] / op.groups);
}

}  // namespace saccade::hal
