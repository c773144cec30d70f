// Finds the work of a detection head that matters only where a score passes.
//
// A cell of a head's grid is live when one of its gating numbers may pass the threshold: an objectness, or
// where there is none, the score of an enabled class. Decoding reads nothing else of a cell that is not live.
// So a backend can compute the gate for every cell, and the head's other numbers, with the layers that serve
// them alone, only round the live ones. The results are the same to the bit.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "hal/program/program.h"

namespace saccade::hal::lower {

/// A number at or below which a function's result is certainly under the threshold.
float score_floor(ScoreFunction function, float threshold);

/// An INT8 convolution at stride 1, with no residual, whose output only the level needs.
struct DeferredConv {
  int operation = 0;
  Conv conv;
  /// Where sibling layers were joined and only some filters can wait: the others, which run everywhere.
  std::optional<Conv> rest;
};

struct GatedLevel {
  /// The filters of a last layer that give the gating numbers, which are always finite. Its output has their
  /// count and the grid's size, but no buffer. Its input is not deferred.
  Conv gate;
  float floor = 0;  ///< A cell is live when one of the gate's numbers is above this.
  /// In the program's order. Those with `f32` outputs are the last layers, which write the level's views.
  std::vector<DeferredConv> deferred;
};

/// For a level of the `Detect` that ends `program`, deferring up to `depth` layers of each branch. Gives
/// nothing unless INT8 convolutions write the level's views, and nothing else reads those. The
/// branch of the level's extras runs everywhere, unless `defer_extras`.
std::optional<GatedLevel> find_gated_level(const Program& program, std::size_t level, int depth,
                                           bool defer_extras = false);

}  // namespace saccade::hal::lower
