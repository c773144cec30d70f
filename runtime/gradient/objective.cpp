#include "runtime/gradient/objective.h"

#include <fmt/core.h>

#include <cmath>

#include "runtime/engine/samples.h"
#include "runtime/gradient/loss_graph.h"

namespace saccade::gradient {
namespace {

bool is_filled(const FloatTensor& tensor, const Shape& shape) {
  return tensor.dims == shape && static_cast<std::int64_t>(tensor.values.size()) == element_count(shape);
}

}  // namespace

Objective::Objective(Model model, engine::Target target, std::vector<LossTerm> terms)
    : model_(std::move(model)), target_(std::move(target)), terms_(std::move(terms)) {
  engine::require_weights(model_);
  if (model_.graph.inputs.size() != 1)
    throw InputError(
        fmt::format("{} has {} inputs, and a loss needs one", model_.path, model_.graph.inputs.size()));
  if (terms_.empty()) throw InputError("a loss needs at least one term");
  for (const LossTerm& term : terms_)
    if (!std::isfinite(term.weight))
      throw InputError(fmt::format("the weight of the term on '{}' is {}", term.tensor, term.weight));
  loss_model(model_, terms_);  // So that a layer without a gradient is refused now.
}

Model Objective::sized_for(const FloatTensor& input) const {
  Model model = model_;
  if (const engine::Size size = engine::size_needed_by({input}, model); size != engine::input_size_of(model))
    set_input_size(model, size.width, size.height);
  if (const int samples = engine::count_samples({input}, model); samples != 1)
    throw InputError(fmt::format("a loss takes one sample, and was given {}", samples));
  return model;
}

engine::CompiledModel Objective::compile(const Model& model) const {
  plan::PlanOptions how = engine::plan_options(target_);
  how.from_frames = how.detect = false;
  how.row_major_pictures = true;
  return {model, target_, how};
}

std::vector<FloatTensor> Objective::features(const FloatTensor& input) const {
  engine::CompiledModel compiled = compile(features_model(sized_for(input), terms_));
  compiled.write(0, 0, input.values.data());
  compiled.executable().run(1);
  return compiled.read_all(0);
}

void Objective::set_targets(std::vector<FloatTensor> targets) {
  if (targets.size() != terms_.size())
    throw InputError(
        fmt::format("the loss has {} terms, and was given {} targets", terms_.size(), targets.size()));
  targets_ = std::move(targets);
  targets_written_ = false;
}

void Objective::plan_for(const FloatTensor& input) {
  const Model model = loss_model(sized_for(input), terms_);
  compiled_.reset();  // Two sizes may not fit in memory together.
  compiled_ = compile(model);
  input_shapes_.clear();
  for (const ValueId value : model.graph.inputs) input_shapes_.push_back(model.graph.shape(value));
  targets_written_ = false;
}

LossAndGradient Objective::evaluate(const FloatTensor& input) {
  if (targets_.empty()) throw Error("a loss needs its targets before it is evaluated: call set_targets");
  if (!compiled_ || !is_filled(input, input_shapes_[0])) plan_for(input);
  for (std::size_t i = 0; i < targets_.size() && !targets_written_; ++i) {
    const FloatTensor& target = targets_[i];
    if (!is_filled(target, input_shapes_[i + 1]))
      throw InputError(
          fmt::format("for an input of {}, the target of '{}' must be {}, but is {} with {} values",
                      to_string(input.dims), terms_[i].tensor, to_string(input_shapes_[i + 1]),
                      to_string(target.dims), target.values.size()));
    compiled_->write(i + 1, 0, target.values.data());
  }
  targets_written_ = true;
  compiled_->write(0, 0, input.values.data());
  compiled_->executable().run(1);
  return {compiled_->read(0, 0, engine::Order::row_major).at(0),
          {input.name, input.dims, compiled_->read(1, 0, engine::Order::row_major)}};
}

}  // namespace saccade::gradient
