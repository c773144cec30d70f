// A small copy of a frame, for people to look at.
#pragma once

#include "pipelines/core/result.h"

namespace saccade {

/// Upright RGB in host memory, no longer than `side` either way, with the frame's `blurred` boxes blurred.
/// Its sides are even, as encoders like them. Every picture that the service keeps or serves comes from here.
Frame thumbnail(const FrameResult& frame, int side);

}  // namespace saccade
