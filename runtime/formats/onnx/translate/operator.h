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

/// One layer, with its inputs.
struct Call {
  const Layer& layer;
  std::vector<const Tensor*> inputs;  ///< Null where one is left out.
  int opset;
  Rounding rounding;
  /// The batch that the file's constants hold, where it is loaded for one sample; else 1.
  std::int64_t baked_batch;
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
};

/// Counts a negative axis from the end, and throws InputError for one that a tensor of that rank lacks.
int resolve_axis(std::int64_t axis, int rank);
std::vector<int> resolve_axes(const Shape& axes, int rank);
std::vector<int> axes_between(int first, int last);

using Outputs = std::vector<Tensor>;
using Operator = Outputs (*)(const Call&);
using OperatorTable = std::map<std::string, Operator>;

OperatorTable arithmetic_operators();
OperatorTable image_operators();
OperatorTable indexing_operators();
OperatorTable layout_operators();
OperatorTable linear_operators();
OperatorTable quantised_operators();

/// Null for a type that saccade lacks.
Operator find_operator(const std::string& type);

}  // namespace saccade::onnx
