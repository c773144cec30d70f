// One result for a picture, from those of its tiles and of its whole.
#pragma once

#include <vector>

#include "runtime/engine/engine.h"
#include "runtime/tiling/layout.h"

namespace saccade::tiling {

/// `regions` are those of `regions_of`, and each has its result. An object that several of them show is
/// reported once, with its best score: as the best view that holds all of it has it, or else joined from
/// its pieces. If any region failed, that is the result.
engine::Result merge(const std::vector<hal::Region>& regions, std::vector<engine::Result> results);

/// Runs one picture's regions, a batch at a time, and merges them. Nothing may be in flight.
engine::Result detect(engine::Engine& detector, const Frame& picture, const Layout& layout);

}  // namespace saccade::tiling
