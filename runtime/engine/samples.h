// A graph describes one sample, and a caller's tensors may stack many along their first axis.
#pragma once

#include <vector>

#include "runtime/engine/input_size.h"
#include "runtime/engine/result.h"

namespace saccade::engine {

/// The input size that these tensors need: the model's, unless the first is an image of another. Throws
/// InputError unless there is one for each input, with as many values as its dims say.
Size size_needed_by(const std::vector<FloatTensor>& inputs, const Model& model);

/// Throws InputError unless each tensor is the same number of its input's shape.
int count_samples(const std::vector<FloatTensor>& inputs, const Model& model);

/// The outputs as the model's file has them: each sample's, joined along the first axis.
std::vector<FloatTensor> join_samples(std::vector<Result> results, const Model& model);

}  // namespace saccade::engine
