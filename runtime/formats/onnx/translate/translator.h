// Takes a file's layers into a graph, one by one, at one input size.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/formats/onnx/translate/operator.h"

namespace saccade::onnx {

class Translator {
 public:
  /// See `Call` for the last two.
  Translator(const File& file, Graph& graph, Rounding rounding, BakedBatch baked_batch = {});

  /// Gives a tensor, so that the layer that writes it is not needed.
  void bind(const std::string& name, Tensor tensor);
  /// Gives the numbers of an input, for the operators that need it as a constant.
  void offer(const std::string& name, Floats numbers) { offers_[name] = std::move(numbers); }

  /// Translates the layers that `targets` need. One that cannot be is noted, and what follows it left out.
  /// Throws InputError for a layer that is broken.
  void run(const std::vector<std::string>& targets);

  /// Null for a tensor that was left out.
  const Tensor* find(const std::string& name) const;
  const Unsupported& unsupported() const { return unsupported_; }

  /// The tensors that were translated and that `targets` need through layers that were not, with any such
  /// target itself.
  std::vector<std::string> frontier(const std::vector<std::string>& targets) const;
  /// Whether `targets` follow from the constants and the tensors in `given`, with no need of the inputs.
  bool follow_from(const std::vector<std::string>& targets, const std::vector<std::string>& given) const;

  const File& file() const { return file_; }
  BakedBatch baked_batch() const { return baked_batch_; }
  Emitter& emitter() { return emitter_; }

 private:
  template <class Stop>
  std::set<std::string> needs_of(const std::vector<std::string>& targets, Stop stop) const;
  void translate(const Layer& layer, const std::set<std::string>& needed);
  Outputs outputs_of(const Layer& layer, const Operator& translation);
  Outputs take_branch(const Layer& layer);

  const File& file_;
  Emitter emitter_;
  Rounding rounding_;
  BakedBatch baked_batch_;
  std::unordered_map<std::string, Tensor> tensors_;
  std::unordered_map<std::string, Floats> offers_;
  Unsupported unsupported_;
};

}  // namespace saccade::onnx
