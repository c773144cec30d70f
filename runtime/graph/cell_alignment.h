// Whether a head's cells lie where its decoding puts them.
//
// Darknet, and an SSD without `step`, take a cell's width to be the input's over the grid's. Where the
// layers' stride does not divide the input the grid is rounded, so that width is wrong, and boxes drift
// towards the far edges.
#pragma once

#include <string>

#include "runtime/graph/head.h"

namespace saccade {

/// Why `head` would misplace boxes at the graph's present size, unless it was trained at that size; or empty.
std::string why_misplaced(const Graph& graph, const Head& head);

}  // namespace saccade
