// Chooses the frames to calibrate on and to check on, and refuses data that cannot serve.
#pragma once

#include <vector>

#include "runtime/graph/model.h"
#include "runtime/image/frame_source.h"

namespace saccade::quant {

constexpr std::size_t kMinFrames = 8;
constexpr std::size_t kMaxFrames = 96;

/// RGB copies, at the size at which the model sees them.
struct Frames {
  std::vector<Frame> calibration;
  std::vector<Frame> held_out;  ///< Every fourth.
};

/// Keeps at most kMaxFrames, spread evenly over `source`, and passes over blank and repeated ones. Throws
/// InputError, with the reason, when fewer than kMinFrames remain.
Frames choose_frames(FrameSource& source, const Model& model, const ProgressCallback& progress);

}  // namespace saccade::quant
