// Finds from the boxes alone that the whole picture has moved, as when a pole sways or a camera turns.
#pragma once

#include <vector>

#include "runtime/tracking/track.h"

namespace saccade::tracking {

/// In pixels.
struct Shift {
  float across = 0, down = 0;
};

/// The shift beyond their predictions that best explains the boxes of several tracks at once, or none.
Shift common_shift(const std::vector<Track>& tracks, const Detections& detections,
                   const std::vector<bool>& strong);

}  // namespace saccade::tracking
