// A model that has no detection head, and gives one score for each class of its whole input.
#pragma once

#include <vector>

#include "runtime/engine/result.h"
#include "runtime/graph/model.h"

namespace saccade::engine {

/// How many classes it tells apart, or 0 for a model that is no classifier.
int classifier_classes(const Model& model);

/// Whether its output is probabilities already, from a softmax or a sigmoid. Otherwise it is logits.
bool gives_probabilities(const Graph& graph);

/// One detection, which fills `region`: the likeliest of `classes`, or of all where that is empty. The status
/// is `overflowed` where a score is not finite.
Result classify(const std::vector<float>& scores, bool probabilities, const std::vector<int>& classes,
                const hal::Region& region);

}  // namespace saccade::engine
