// A concat that only convolutions read may hold its parts in any order, if their weights follow.
#pragma once

#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/plan/plan.h"

namespace saccade::plan {

/// Rotates such concats where that saves a copy. With [a, b] and [c, b], b cannot lie in both; with [a, b]
/// and [b, c] it can. The arguments are Storage's.
void order_concats(Graph& graph, const std::vector<ValueId>& head, const PlanOptions& options);

}  // namespace saccade::plan
