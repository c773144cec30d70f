// Tensors in, tensors out: for classifiers, and for heads that the caller decodes.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "saccade/detector.h"

namespace saccade {

struct FloatTensor {
  std::string name;
  std::vector<std::int64_t> dims;
  std::vector<float> values;  ///< Row-major, so images are NCHW.
};

/// A loaded model, with the outputs that its file gives it. Use it from one thread at a time.
class Network {
 public:
  /// `tensors` names inner tensors to return after the outputs.
  explicit Network(const ModelOptions& options, const std::vector<std::string>& tensors = {});
  Network(Network&&) noexcept;
  Network& operator=(Network&&) noexcept;
  ~Network();

  /// Takes one tensor for each input, in the model's order, and does no pre-processing. The batch and the
  /// image size are those of the tensors: the model is planned again when they change.
  std::vector<FloatTensor> run(const std::vector<FloatTensor>& inputs);

 private:
  std::unique_ptr<engine::Engine> engine_;
};

}  // namespace saccade
