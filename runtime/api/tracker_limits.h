// What the public tracker takes of callers' own detections.
#pragma once

#include <cstddef>

namespace saccade {

/// Throws InputError for more detections in a frame than can be matched in good time.
void check_tracked_count(std::size_t detections);

}  // namespace saccade
