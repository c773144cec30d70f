// Tensor algebra for the operators. What depends on constants alone is worked out at once, as shape
// arithmetic must be; the rest becomes nodes of the graph. Axes are never negative here.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "runtime/formats/onnx/translate/tensor.h"
#include "runtime/graph/builder.h"

namespace saccade::onnx {

using UnaryKind = hal::Unary::Kind;
using BinaryKind = hal::Binary::Kind;
using ReduceKind = hal::Reduce::Kind;

class Emitter {
 public:
  /// `stored_numbers` is how many the file holds: folding may make a few times as many, and no more.
  Emitter(Graph& graph, std::int64_t stored_numbers);

  /// Names the nodes that follow.
  void begin(const std::string& layer) { layer_ = layer; }
  Graph& graph() const { return builder_.graph(); }
  ValueId value_of(const Tensor& x);
  /// Accounts for a constant that the caller is about to fill, and returns its size.
  std::int64_t reserve(const Shape& shape);
  /// Lets folding do more, for numbers that come from outside it.
  void allow(std::int64_t given_numbers);
  /// Accounts for work on constants, in numbers read.
  void spend(std::int64_t steps);
  /// The values that are constants worked out from a shape, and so may hold the input's size.
  const std::vector<ValueId>& from_shape() const { return from_shape_; }

  /// A clip that stands for a quantiser's saturation, and is none of the model's own arithmetic.
  Tensor saturate(const Tensor& x, float high);
  const std::vector<ValueId>& saturations() const { return saturations_; }
  /// Null for a constant or an input.
  const Node* writer_of(ValueId value) const;

  /// The result has the first input's type.
  Tensor apply(Op op, const std::vector<Tensor>& inputs);

  Tensor unary(UnaryKind kind, const Tensor& x, float alpha = 1, float beta = 0);
  Tensor activate(hal::Activation activation, const Tensor& x);
  Tensor binary(BinaryKind kind, const Tensor& a, const Tensor& b);
  Tensor add(const Tensor& a, const Tensor& b) { return binary(BinaryKind::add, a, b); }
  Tensor subtract(const Tensor& a, const Tensor& b) { return binary(BinaryKind::subtract, a, b); }
  Tensor multiply(const Tensor& a, const Tensor& b) { return binary(BinaryKind::multiply, a, b); }
  Tensor divide(const Tensor& a, const Tensor& b) { return binary(BinaryKind::divide, a, b); }
  Tensor reduce(ReduceKind kind, const Tensor& x, std::vector<int> axes);

  Tensor reshape(const Tensor& x, const Shape& shape);
  Tensor transpose(const Tensor& x, std::vector<int> order);
  Tensor expand(const Tensor& x, const Shape& shape);
  Tensor concat(std::vector<Tensor> parts, int axis);
  Tensor slice(const Tensor& x, std::vector<op::Slice::Range> ranges);
  Tensor slice(const Tensor& x, int axis, std::int64_t start, std::int64_t end);
  /// As NumPy's `take`: the indices' shape replaces the axis.
  Tensor take(const Tensor& x, const Tensor& indices, int axis);
  /// The values, and their indices.
  std::pair<Tensor, Tensor> top_k(const Tensor& x, op::TopK top);
  /// Gives a vector the dims with which it broadcasts along `axis` of a tensor of that `rank`.
  Tensor along(const Tensor& vector, int axis, int rank);

 private:
  Shape shape_of(const Op& op, const std::vector<Tensor>& inputs) const;
  Tensor fold(Op op, const std::vector<Tensor>& inputs, const Shape& shape);

  GraphBuilder builder_;
  std::string layer_;
  std::vector<ValueId> from_shape_, saturations_;
  std::int64_t numbers_left_, steps_left_;
};

/// `broadcast_of`, within the limits on a tensor.
Shape broadcast_shape(Shape a, Shape b);
/// The numbers in axes [first, last) of a shape.
std::int64_t count_between(const Shape& shape, int first, int last);

}  // namespace saccade::onnx
