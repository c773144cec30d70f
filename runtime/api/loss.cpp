#include "saccade/loss.h"

#include "runtime/gradient/objective.h"
#include "runtime/load/load.h"

namespace saccade {

Loss::Loss(const ModelOptions& options, const std::vector<LossTerm>& terms) {
  formats::LoadOptions how;
  how.for_detection = false;
  for (const LossTerm& term : terms) how.keep.push_back(term.tensor);
  Model model = load::load_model(options, how);
  if (!options.precision.empty() && options.precision != "auto" && options.precision != "fp32")
    throw InputError("precision is " + options.precision + ", but gradients are computed only in fp32");
  hal::BackendRequest request = engine::backend_request(model.options);
  request.precision = hal::Precision::fp32;
  objective_ = std::make_unique<gradient::Objective>(
      std::move(model), engine::Target{hal::open_backend(request), false}, terms);
}

Loss::Loss(Loss&&) noexcept = default;
Loss& Loss::operator=(Loss&&) noexcept = default;
Loss::~Loss() = default;

std::vector<FloatTensor> Loss::features(const FloatTensor& input) const {
  return objective_->features(input);
}

void Loss::set_targets(std::vector<FloatTensor> targets) { objective_->set_targets(std::move(targets)); }

LossAndGradient Loss::evaluate(const FloatTensor& input) { return objective_->evaluate(input); }

}  // namespace saccade
