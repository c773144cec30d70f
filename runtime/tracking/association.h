// Gives one frame's boxes to the tracks.
#pragma once

#include <vector>

#include "runtime/tracking/track.h"

namespace saccade::tracking {

/// For each track the index of its box, or -1. A box that is not `strong` can only continue a track that is
/// in view or parked. `after_gap` says that nothing can be predicted, so that an object is known only where
/// it was last seen.
std::vector<int> associate(const std::vector<Track>& tracks, const Detections& detections,
                           const std::vector<bool>& strong, bool after_gap);

}  // namespace saccade::tracking
