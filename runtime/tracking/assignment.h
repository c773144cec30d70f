// The best one-to-one matching of rows to columns, where few pairs are possible.
#pragma once

#include <vector>

namespace saccade::tracking {

struct Pairing {
  int row = 0;
  int column = 0;
  float gain = 0;  ///< Above zero.
};

/// For each row its column, or -1, such that the sum of the gains is the greatest possible. `pairings` is in
/// order of row. The time depends on how entangled the pairings are, and not on rows times columns.
std::vector<int> assign(int rows, int columns, const std::vector<Pairing>& pairings);

}  // namespace saccade::tracking
