// How well a frame shows an object, and how what was found in one view carries over to another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "pipelines/core/result.h"

namespace saccade::second {

/// Greater for a box that is larger, surer, less covered by other objects, and clear of the picture's edge.
float quality_of_view(const FrameResult& frame, const std::vector<std::int64_t>& track_ids,
                      std::size_t position);

/// Moves and scales `parts` as their object's box has, in a picture of this size.
void move_with(const Detection& from, const Detection& to, Instances& parts, int width, int height);

}  // namespace saccade::second
