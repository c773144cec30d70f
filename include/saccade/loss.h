// A loss on a network's tensors, and its gradient to the input: for style transfer, saliency and the like.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "saccade/network.h"

namespace saccade {

namespace gradient {
class Objective;  // The library's own, and not installed.
}

/// weight * the mean of (feature - target)^2
struct LossTerm {
  std::string tensor;  ///< Any of the model's, by name.
  float weight = 1;
  /// The feature is not the tensor but its Gram matrix: for each two channels, their product's mean over the
  /// pixels.
  bool gram = false;
};

struct LossAndGradient {
  float loss = 0;
  FloatTensor gradient;  ///< Of the input's shape.
};

/// The sum of some terms, in FP32. The weights are not trained. Use it from one thread at a time.
class Loss {
 public:
  /// Throws InputError, naming them, where layers before those tensors have no gradient.
  Loss(const ModelOptions& options, const std::vector<LossTerm>& terms);
  Loss(Loss&&) noexcept;
  Loss& operator=(Loss&&) noexcept;
  ~Loss();

  /// Each term's feature for an input of any size, to serve as a target.
  std::vector<FloatTensor> features(const FloatTensor& input) const;

  /// One for each term. They stay on the device.
  void set_targets(std::vector<FloatTensor> targets);

  /// Takes one sample, and does no pre-processing. The model is planned again when the size changes.
  LossAndGradient evaluate(const FloatTensor& input);

 private:
  std::unique_ptr<gradient::Objective> objective_;
};

}  // namespace saccade
