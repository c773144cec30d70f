// Finds the fewest layers to keep in floating point that bring the estimated loss within a limit.
#pragma once

#include <map>

#include "runtime/image/frame_source.h"
#include "runtime/quant/check.h"

namespace saccade::quant {

struct Compromise {
  Graph graph;
  double loss = 0;
  Layers kept;                  ///< In floating point; the most harmful first.
  std::map<int, double> harm;   ///< By node: the estimated loss with only that layer in INT8.
  SelfCheck::Candidates found;  ///< From which `loss` was estimated.
};

/// `whole` is `model.graph` with all of `layers` in INT8, and loses too much. At most a quarter of the layers
/// and half of their multiplies are kept; where that is not enough, the result's loss is still above `limit`.
Compromise keep_harmful_layers(const Model& model, const Graph& whole, const Layers& layers,
                               const SelfCheck& check, double limit, const ProgressCallback& progress);

}  // namespace saccade::quant
