// Attention, from the two products and the softmax that spell it.
#include <algorithm>

#include "runtime/passes/rewriter.h"

namespace saccade::passes {
namespace {

Shape last_two(const Shape& shape) {
  return shape.size() < 2 ? Shape{} : Shape(shape.end() - 2, shape.end());
}

/// The same matrices before they were restacked, scaled by numbers, or given a mask of zeros. `scale` takes
/// in those numbers.
ValueId before_scaling(const Rewriter& graph, ValueId value, float& scale) {
  using Kind = hal::Binary::Kind;
  while (true) {
    const Node* node = graph.writer<op::Reshape>(value);
    if (node != nullptr && last_two(graph.shape(node->inputs[0])) == last_two(graph.shape(value))) {
      value = node->inputs[0];
      continue;
    }
    node = graph.writer<op::Binary>(value);
    if (node == nullptr) return value;
    const int first = graph.numbers(node->inputs[0]) ? 1 : 0;
    const ValueId x = node->inputs[first];
    const Floats other = graph.numbers(node->inputs[1 - first]);
    if (!other || graph.shape(x) != graph.shape(value)) return value;
    if (graph.binary(value, Kind::multiply) != nullptr && other->size() == 1)
      scale *= other->front();
    else if (graph.binary(value, Kind::divide) != nullptr && other->size() == 1 && first == 0)
      scale /= other->front();
    else if (graph.binary(value, Kind::add) == nullptr ||
             !std::all_of(other->begin(), other->end(), [](float number) { return number == 0; }))
      return value;
    value = x;
  }
}

}  // namespace

ValueId as_attention(Rewriter& graph, const Node& node) {
  if (!std::holds_alternative<op::MatMul>(node.op)) return kNoValue;
  float gain = 1, scale = 1;
  const Node* softmax = graph.writer<op::Softmax>(before_scaling(graph, node.inputs[0], gain));
  if (softmax == nullptr || gain != 1) return kNoValue;
  const Shape weights = graph.shape(softmax->outputs[0]);
  const Node* product = graph.writer<op::MatMul>(before_scaling(graph, softmax->inputs[0], scale));
  if (product == nullptr || std::get<op::Softmax>(softmax->op).axis + 1 != static_cast<int>(weights.size()))
    return kNoValue;

  const ValueId queries = before_scaling(graph, product->inputs[0], scale);
  const ValueId keys = before_scaling(graph, product->inputs[1], scale), values = node.inputs[1];
  const auto matrices = [&](ValueId value) {
    return element_count(graph.shape(value)) / element_count(last_two(graph.shape(value)));
  };
  const Shape output = graph.shape(node.outputs[0]);
  const std::int64_t count = matrices(node.outputs[0]),
                     heads = output.size() > 2 ? output[output.size() - 3] : 1;
  for (const ValueId value : {queries, keys, values, softmax->outputs[0]})
    if (matrices(value) != count) return kNoValue;

  const std::int64_t windows = count / heads;
  // `order` brings the heads of each token together.
  const auto tokens = [&](ValueId value, const std::vector<int>& order) {
    const Shape matrix = last_two(graph.shape(value));
    const ValueId rows = graph.transpose(graph.reshape(value, {windows, heads, matrix[0], matrix[1]}), order);
    return graph.to_tokens(rows, heads * graph.shape(rows)[3]);
  };
  const ValueId result =
      graph.add(op::Attention{static_cast<int>(heads), static_cast<int>(windows), scale},
                {tokens(queries, {0, 2, 1, 3}), tokens(keys, {0, 3, 1, 2}), tokens(values, {0, 2, 1, 3})});
  return graph.transpose(
      graph.reshape(graph.to_rows(result), {windows, last_two(output)[0], heads, output.back()}),
      {0, 2, 1, 3});
}

}  // namespace saccade::passes
