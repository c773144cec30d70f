// What an operator's translation is given, and the table of them all.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/formats/onnx/translate/emitter.h"
#include "runtime/formats/onnx/translate/file.h"

namespace saccade::onnx {

/// Thrown for a layer that is valid but that the graph cannot hold.
struct NotSupported {
  std::string feature;  ///< It follows the layer's type: "with mode cubic".
};

/// Thrown when the shape of a layer's output depends on numbers that are computed at run time.
struct SizeUnknown {};

/// Thrown when an operator needs the numbers of an input that is computed at run time.
struct NeedsConstant {
  std::size_t input;
};

enum class Rounding {
  exact,   ///< QuantizeLinear rounds, in floating point.
  scales,  ///< A pair of QuantizeLinear and DequantizeLinear only gives its scales to the INT8 kernels.
};

/// The batch that a file's constants hold, where it is loaded for one sample.
struct BakedBatch {
  std::int64_t size = 1;
  /// Whether code that takes the samples one by one gets the one sample each time. That suits a detector,
  /// whose selection is only rehearsed and then dropped.
  bool repeats = false;
};

/// One layer, with its inputs.
struct Call {
  const Layer& layer;
  std::vector<const Tensor*> inputs;  ///< Null where one is left out.
  int opset;
  Rounding rounding;
  BakedBatch baked_batch;
  Emitter& emit;

  bool has(std::size_t input) const { return input < inputs.size() && inputs[input] != nullptr; }
  const Tensor& operator[](std::size_t input) const;
  std::vector<Tensor> all() const;

  /// An input that must be a constant.
  const Tensor& known(std::size_t input) const;
  float number(std::size_t input, float fallback) const;
  Shape integers(std::size_t input) const;
  /// For what was an attribute in old opsets and is an input in new ones. Empty when it is neither.
  Shape integers(const std::string& attribute, std::size_t input) const;

  /// The "axis" attribute, of the first input.
  int axis(std::int64_t fallback) const;
  /// Whether that axis counts the samples of a baked batch that `repeats`.
  bool is_repeated_batch(int axis) const;

  /// What a text attribute's value means. Any other value is refused.
  template <class Choice>
  Choice choose(const char* key, const char* fallback, const std::map<std::string, Choice>& choices) const {
    const std::string name = layer.text(key, fallback);
    if (choices.count(name) == 0) throw NotSupported{"with " + std::string(key) + " " + name.substr(0, 60)};
    return choices.at(name);
  }
};

/// Counts a negative axis from the end, and throws InputError for one that a tensor of that rank lacks.
int resolve_axis(std::int64_t axis, int rank);
std::vector<int> resolve_axes(const Shape& axes, int rank);
std::vector<int> axes_between(int first, int last);

using Outputs = std::vector<Tensor>;

struct Operator {
  Outputs (*translate)(const Call&);
  /// With spaces between. Each is either read, or changes nothing in the cases that are not refused. A layer
  /// that has any other is refused, since it may be one that a later opset gave a meaning.
  std::string attributes = {};

  bool knows(const std::string& attribute) const;
};
using OperatorTable = std::map<std::string, Operator>;

OperatorTable arithmetic_operators();
OperatorTable einsum_operators();
OperatorTable image_operators();
OperatorTable indexing_operators();
OperatorTable layout_operators();
OperatorTable linear_operators();
OperatorTable quantised_operators();

/// Null for a type that saccade lacks.
const Operator* find_operator(const std::string& type);

}  // namespace saccade::onnx
