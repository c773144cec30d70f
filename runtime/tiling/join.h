// Joins what two pieces of one object carry: their masks, keypoints and corners.
#pragma once

#include <cstddef>

#include "saccade/detector.h"

namespace saccade::tiling {

/// Extends what the detection at `whole` carries by what that at `piece` does. The boxes are left alone.
void join(Instances& instances, std::size_t whole, std::size_t piece);

}  // namespace saccade::tiling
