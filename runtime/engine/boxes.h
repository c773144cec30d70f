// From boxes in a network's pixels to detections in a frame's.
#pragma once

#include <vector>

#include "hal/device/backend.h"
#include "runtime/engine/input_size.h"
#include "runtime/engine/result.h"

namespace saccade::engine {

/// The part of a frame that a slot reads.
struct Crop {
  hal::Region region;
  Size frame;  ///< Upright.

  Size size() const { return {region.width, region.height}; }
};

/// Sizes what `place_boxes` fills, which then need not allocate unless it has more.
void make_room(std::size_t boxes, Result& result);

/// Fills the result's detections and extras. `placement` is where the crop lay in the network's input. Boxes
/// are clipped to the crop, and one that is wholly in the padding is dropped. `sources` gets the position of
/// each that is not.
void place_boxes(hal::BoxSpan boxes, const hal::Placement& placement, const Crop& crop, Result& result,
                 std::vector<std::size_t>* sources = nullptr);

}  // namespace saccade::engine
