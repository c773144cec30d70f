// What `Loss` is made of: a model and terms, planned for one size of input at a time.
#pragma once

#include <optional>
#include <vector>

#include "runtime/engine/compiled_model.h"
#include "saccade/loss.h"

namespace saccade::gradient {

/// Its methods are `Loss`'s. `target` must be FP32, with a batch of 1.
class Objective {
 public:
  Objective(Model model, engine::Target target, std::vector<LossTerm> terms);

  std::vector<FloatTensor> features(const FloatTensor& input) const;
  void set_targets(std::vector<FloatTensor> targets);
  LossAndGradient evaluate(const FloatTensor& input);

 private:
  /// The model at the size of `input`, which it checks.
  Model sized_for(const FloatTensor& input) const;
  engine::CompiledModel compile(const Model& model) const;
  void plan_for(const FloatTensor& input);

  Model model_;
  engine::Target target_;
  std::vector<LossTerm> terms_;
  std::vector<FloatTensor> targets_;

  std::optional<engine::CompiledModel> compiled_;
  std::vector<Shape> input_shapes_;  ///< Of `compiled_`: the input's, and then each target's.
  bool targets_written_ = false;
};

}  // namespace saccade::gradient
