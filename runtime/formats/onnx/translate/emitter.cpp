#include "runtime/formats/onnx/translate/emitter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/formats/common/packed_numbers.h"
#include "runtime/formats/onnx/translate/evaluator.h"
#include "saccade/error.h"

namespace saccade::onnx {
namespace {

constexpr std::int64_t kFoldedNumbers = std::int64_t{1} << 25;
constexpr const char* kTooMuchToFold = "its constants need more arithmetic than saccade does at loading";

Tensor empty(Shape shape, DataType type) { return constant(std::move(shape), {}, type); }

bool has_zero(const Shape& shape) { return std::count(shape.begin(), shape.end(), 0) != 0; }

/// A graph of one node. Its output is the last value.
Graph lone_node(const std::string& name, Op op, const std::vector<Tensor>& inputs) {
  Graph graph;
  Node node{name, {}, {static_cast<ValueId>(inputs.size())}, std::move(op)};
  for (const Tensor& input : inputs) {
    node.inputs.push_back(static_cast<ValueId>(graph.values.size()));
    graph.values.push_back({"", input.shape, input.numbers});
  }
  graph.values.emplace_back();
  graph.nodes.push_back(std::move(node));
  return graph;
}

bool is_ascending(const std::vector<float>& numbers) {
  return std::adjacent_find(numbers.begin(), numbers.end(), [](float a, float b) { return b != a + 1; }) ==
         numbers.end();
}

}  // namespace

Shape broadcast_shape(Shape a, Shape b) {
  Shape result = broadcast_of(std::move(a), std::move(b));
  formats::checked_count(result);
  return result;
}

std::int64_t count_between(const Shape& shape, int first, int last) {
  return element_count({shape.begin() + first, shape.begin() + last});
}

Emitter::Emitter(Graph& graph, std::int64_t stored_numbers)
    : builder_(graph), numbers_left_(kFoldedNumbers), steps_left_(4 * kFoldedNumbers) {
  allow(stored_numbers);
}

/// Weights that the file quantises and dequantises are worked on seven times.
void Emitter::allow(std::int64_t given_numbers) {
  numbers_left_ += 8 * given_numbers;
  steps_left_ += 32 * given_numbers;
}

std::int64_t Emitter::reserve(const Shape& shape) {
  const std::int64_t count = formats::checked_count(shape);
  if ((numbers_left_ -= count) < 0) throw InputError(kTooMuchToFold);
  return count;
}

void Emitter::spend(std::int64_t steps) {
  if ((steps_left_ -= steps) < 0) throw InputError(kTooMuchToFold);
}

ValueId Emitter::value_of(const Tensor& x) {
  if (!x.is_constant()) return x.value;
  const auto id = static_cast<ValueId>(graph().values.size());
  graph().values.push_back({fmt::format("{}/constant{}", layer_, id), x.shape, x.numbers});
  if (x.from_shape) from_shape_.push_back(id);
  return id;
}

Shape Emitter::shape_of(const Op& op, const std::vector<Tensor>& inputs) const {
  const auto infer = [&](std::int64_t instead_of_zero) {
    Graph graph = lone_node(layer_, op, inputs);
    for (Value& value : graph.values)
      std::replace(value.shape.begin(), value.shape.end(), std::int64_t{0}, instead_of_zero);
    infer_shape(graph, graph.nodes[0]);
    return graph.values.back().shape;
  };
  Shape shape = infer(1);
  if (std::none_of(inputs.begin(), inputs.end(), [](const Tensor& x) { return has_zero(x.shape); }))
    return shape;
  // The graph has no empty values. The dims that follow a stand-in for 0 are the empty ones.
  const Shape other = infer(2);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] != other[axis]) shape[axis] = 0;
  return shape;
}

Tensor Emitter::fold(Op op, const std::vector<Tensor>& inputs, const Shape& shape) {
  reserve(shape);
  if (const auto* gather = std::get_if<op::Gather>(&op); gather && inputs[0].shape[gather->axis] == 0)
    throw InputError("it gathers from an empty tensor");
  Graph graph = lone_node(layer_, std::move(op), inputs);
  graph.values.back().shape = shape;
  Evaluator evaluator(graph, std::vector<bool>(graph.values.size()), steps_left_);
  try {
    Tensor result = constant(shape, evaluator.all(graph.nodes[0].outputs[0]), inputs[0].type);
    steps_left_ = evaluator.steps_left();
    for (const Tensor& input : inputs) result.from_shape |= input.from_shape;
    return result;
  } catch (const Evaluator::TooCostly&) {
    throw InputError(kTooMuchToFold);
  }
}

Tensor Emitter::apply(Op op, const std::vector<Tensor>& inputs) {
  const Shape shape = shape_of(op, inputs);
  if (has_zero(shape)) return empty(shape, inputs[0].type);
  const bool known =
      std::all_of(inputs.begin(), inputs.end(), [](const Tensor& x) { return x.is_constant(); });
  if (known && Evaluator::can_evaluate(op)) return fold(std::move(op), inputs, shape);

  std::vector<ValueId> values;
  for (const Tensor& input : inputs) values.push_back(value_of(input));
  const ValueId value = builder_.add(layer_, std::move(op), std::move(values));
  graph().values[value].name = fmt::format("{}/step{}", layer_, value);
  return {shape, inputs[0].type, nullptr, value};
}

Tensor Emitter::unary(UnaryKind kind, const Tensor& x, float alpha, float beta) {
  return apply(op::Unary{kind, {}, alpha, beta}, {x});
}

Tensor Emitter::activate(hal::Activation activation, const Tensor& x) {
  return apply(op::Unary{UnaryKind::activation, activation}, {x});
}

Tensor Emitter::saturate(const Tensor& x, float high) {
  Tensor result = activate({hal::Activation::clip, 0, high}, x);
  saturations_.push_back(result.value);
  return result;
}

Tensor Emitter::binary(BinaryKind kind, const Tensor& a, const Tensor& b) {
  return apply(op::Binary{kind}, {a, b});
}

Tensor Emitter::reduce(ReduceKind kind, const Tensor& x, std::vector<int> axes) {
  return apply(op::Reduce{kind, std::move(axes)}, {x});
}

Tensor Emitter::reshape(const Tensor& x, const Shape& shape) {
  if (formats::checked_count(shape) != x.size())
    throw InputError(fmt::format("it cannot reshape {} to {}", to_string(x.shape), to_string(shape)));
  if (shape == x.shape) return x;
  if (!x.is_constant()) return apply(op::Reshape{shape}, {x});
  Tensor result = x;
  result.shape = shape;
  return result;
}

const Node* Emitter::writer_of(ValueId value) const {
  const auto& nodes = graph().nodes;
  const auto found =
      std::find_if(nodes.rbegin(), nodes.rend(), [&](const Node& node) { return node.outputs[0] == value; });
  return found == nodes.rend() ? nullptr : &*found;
}

Tensor Emitter::transpose(const Tensor& x, std::vector<int> order) {
  shape_of(op::Transpose{order}, {x});  // It checks the order.
  if (std::is_sorted(order.begin(), order.end())) return x;
  // Converters from channels-last frameworks leave pairs of transposes that undo each other.
  const Node* writer = x.is_constant() ? nullptr : writer_of(x.value);
  if (const auto* earlier = writer ? std::get_if<op::Transpose>(&writer->op) : nullptr) {
    for (int& axis : order) axis = earlier->order[axis];
    return transpose({graph().shape(writer->inputs[0]), x.type, nullptr, writer->inputs[0]},
                     std::move(order));
  }
  return apply(op::Transpose{std::move(order)}, {x});
}

Tensor Emitter::expand(const Tensor& x, const Shape& shape) {
  const Shape result = broadcast_shape(x.shape, shape);
  if (has_zero(result)) return empty(result, x.type);
  return element_count(result) == x.size() ? reshape(x, result) : apply(op::Expand{result}, {x});
}

Tensor Emitter::concat(std::vector<Tensor> parts, int axis) {
  const Tensor first = parts.at(0);
  const auto adds_nothing = [&](const Tensor& x) { return x.rank() == first.rank() && x.shape[axis] == 0; };
  parts.erase(std::remove_if(parts.begin(), parts.end(), adds_nothing), parts.end());
  if (parts.empty()) return first;
  return parts.size() == 1 ? parts[0] : apply(op::Concat{axis}, parts);
}

Tensor Emitter::slice(const Tensor& x, std::vector<op::Slice::Range> ranges) {
  Shape shape = x.shape;
  std::vector<op::Slice::Range> cuts;
  for (const op::Slice::Range& range : ranges) {
    if (range.step == 0) throw InputError("its step is 0");
    const std::int64_t size = x.shape[range.axis];
    shape[range.axis] = size == 0 ? 0 : slice_span(range, size).count;
    if (range.step != 1 || shape[range.axis] != size) cuts.push_back(range);
  }
  if (has_zero(shape)) return empty(shape, x.type);
  return cuts.empty() ? x : apply(op::Slice{std::move(cuts)}, {x});
}

Tensor Emitter::slice(const Tensor& x, int axis, std::int64_t start, std::int64_t end) {
  return slice(x, {{axis, start, end, 1}});
}

Tensor Emitter::take(const Tensor& x, const Tensor& indices, int axis) {
  Shape shape(x.shape.begin(), x.shape.begin() + axis);
  shape.insert(shape.end(), indices.shape.begin(), indices.shape.end());
  shape.insert(shape.end(), x.shape.begin() + axis + 1, x.shape.end());
  if (formats::checked_count(shape) == 0) return empty(shape, x.type);

  const std::int64_t size = x.shape[axis], count = indices.size();
  if (indices.is_constant()) {
    for (const float index : *indices.numbers)
      if (to_integer(index) < -size || to_integer(index) >= size)
        throw InputError(fmt::format("the index {} is outside an axis of {}", index, size));
    std::int64_t first = to_integer(indices.numbers->front());
    if (first < 0) first += size;
    if (first + count <= size && is_ascending(*indices.numbers))
      return reshape(slice(x, axis, first, first + count), shape);
  }
  Shape spread = x.shape;
  spread[axis] = count;
  return reshape(apply(op::Gather{axis}, {x, expand(along(indices, axis, x.rank()), spread)}), shape);
}

std::pair<Tensor, Tensor> Emitter::top_k(const Tensor& x, op::TopK top) {
  const std::int64_t size = x.shape[top.axis];
  if (top.k < 0 || top.k > size) throw InputError(fmt::format("it takes the best {} of {}", top.k, size));
  Shape shape = x.shape;
  shape[top.axis] = top.k;
  if (has_zero(shape)) return {empty(shape, x.type), empty(shape, DataType::i64)};
  if (!x.is_constant()) {
    const ValueId value = builder_.add(layer_, top, {x.value});
    graph().values[value].name = fmt::format("{}/step{}", layer_, value);
    graph().values[value + 1].name = fmt::format("{}/step{}", layer_, value + 1);
    return {{shape, x.type, nullptr, value}, {shape, DataType::i64, nullptr, value + 1}};
  }

  const std::int64_t inner = count_between(shape, top.axis + 1, x.rank());
  reserve({4, size});  // for `line`
  std::vector<float> indices(reserve(shape));
  std::vector<std::pair<float, std::int64_t>> line(size);
  for (std::int64_t outer = 0; outer < count_between(shape, 0, top.axis); ++outer) {
    for (std::int64_t j = 0; j < inner; ++j) {
      for (std::int64_t i = 0; i < size; ++i) {
        const float number = (*x.numbers)[(outer * size + i) * inner + j];
        line[i] = {std::isnan(number) ? INFINITY : top.largest ? -number : number, i};
      }
      std::partial_sort(line.begin(), line.begin() + top.k, line.end());
      for (std::int64_t i = 0; i < top.k; ++i)
        indices[(outer * top.k + i) * inner + j] = static_cast<float>(line[i].second);
    }
  }
  const Tensor order = constant(shape, std::move(indices), DataType::i64);
  return {apply(op::Gather{top.axis}, {x, order}), order};
}

Tensor Emitter::along(const Tensor& vector, int axis, int rank) {
  if (axis >= rank) throw InputError(fmt::format("its input has no axis {}", axis));
  Shape shape(rank, 1);
  shape[axis] = vector.size();
  return reshape(vector, shape);
}

}  // namespace saccade::onnx
