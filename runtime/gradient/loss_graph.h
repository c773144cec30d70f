// The graphs that a Loss runs, made from a model's.
#pragma once

#include <vector>

#include "runtime/graph/model.h"
#include "saccade/loss.h"

namespace saccade::gradient {

/// Its outputs are what each term compares with its target.
Model features_model(Model model, const std::vector<LossTerm>& terms);

/// After its own input comes each term's target. Its outputs are the loss, and the gradient to that input.
Model loss_model(Model model, const std::vector<LossTerm>& terms);

}  // namespace saccade::gradient
