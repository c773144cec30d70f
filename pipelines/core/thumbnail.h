// A small copy of a frame, for people to look at.
#pragma once

#include <algorithm>

#include "hal/device/backend.h"

namespace saccade {

/// Upright RGB in host memory, no longer than `side` either way. Its sides are even, as encoders like them.
inline Frame thumbnail(const Frame& frame, int side) {
  const int longer = std::max({frame.width, frame.height, side});
  const auto fit = [&](int length) { return std::max(2, length * side / longer / 2 * 2); };
  return hal::snapshot(frame, fit(frame.upright_width()), fit(frame.upright_height()));
}

}  // namespace saccade
