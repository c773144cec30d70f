// Filters, reorders and joins detections together with all that they carry.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "saccade/detector.h"

namespace saccade::engine {

template <class Predicate>
std::vector<std::size_t> positions_where(const Instances& instances, Predicate is_wanted) {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < instances.detections.size(); ++i)
    if (is_wanted(instances.detections[i])) positions.push_back(i);
  return positions;
}

/// For an array that is parallel to the detections, or empty. No position may be given twice.
template <class Entry>
void keep_entries(std::vector<Entry>& entries, const std::vector<std::size_t>& positions) {
  if (entries.empty()) return;
  std::vector<Entry> kept;
  kept.reserve(positions.size());
  for (const std::size_t position : positions) kept.push_back(std::move(entries.at(position)));
  entries = std::move(kept);
}

/// Keeps the detections at these positions, in this order.
void keep(Instances& instances, const std::vector<std::size_t>& positions);

/// Both must come from one model.
void append(Instances& instances, Instances more);

/// About how much memory they hold.
std::size_t bytes_of(const Instances& instances);

}  // namespace saccade::engine
