#include "runtime/passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "runtime/plan/views.h"

namespace saccade::passes {

Rewriter::Rewriter(Graph& graph)
    : graph_(graph),
      writers_(writers_of(graph)),
      readers_(readers_of(graph)),
      old_(std::exchange(graph.nodes, {})) {}

bool Rewriter::run(const Rule& rule) {
  bool changed = false;
  for (const Node& node : old_) {
    name_ = node.name;
    const ValueId other = rule(node);
    if (other == kNoValue)
      graph_.nodes.push_back(node);
    else
      graph_.nodes.push_back({name_, {other}, node.outputs, op::Reshape{shape(node.outputs[0])}});
    changed = changed || other != kNoValue;
  }
  remove_dead_nodes(graph_);
  return changed;
}

const Node* Rewriter::binary(ValueId value, hal::Binary::Kind kind) const {
  const Node* node = writer<op::Binary>(value);
  if (node == nullptr) return nullptr;
  const auto& op = std::get<op::Binary>(node->op);
  return op.kind == kind && op.activation.kind == hal::Activation::identity ? node : nullptr;
}

ValueId Rewriter::operand(ValueId value, hal::Unary::Kind kind) const {
  const Node* node = writer<op::Unary>(value);
  return node != nullptr && std::get<op::Unary>(node->op).kind == kind ? node->inputs[0] : kNoValue;
}

ValueId Rewriter::before_reshapes(ValueId value) const {
  while (const Node* node = writer<op::Reshape>(value)) value = node->inputs[0];
  return value;
}

std::optional<float> Rewriter::scalar(ValueId value) const {
  const Floats held = numbers(value);
  return held && held->size() == 1 ? std::optional(held->front()) : std::nullopt;
}

ValueId Rewriter::add(Op op, std::vector<ValueId> inputs) {
  const auto output = static_cast<ValueId>(graph_.values.size());
  graph_.values.push_back({fmt::format("{}/{}{}", name_, op_name(op), output)});
  // A file's one scale for a whole tensor holds in any arrangement of it.
  const auto& published = graph_.values[inputs[0]].published;
  const bool moves = std::holds_alternative<op::Reshape>(op) || std::holds_alternative<op::Transpose>(op);
  if (moves && published && published->scale.size() == 1) graph_.values[output].published = published;
  graph_.nodes.push_back({name_, std::move(inputs), {output}, std::move(op)});
  infer_shape(graph_, graph_.nodes.back());
  return output;
}

ValueId Rewriter::constant(Shape dims, std::vector<float> numbers) {
  const auto id = static_cast<ValueId>(graph_.values.size());
  graph_.values.push_back(
      {fmt::format("{}/constant{}", name_, id), std::move(dims), share(std::move(numbers))});
  return id;
}

ValueId Rewriter::reshape(ValueId value, const Shape& dims) {
  if (shape(value) == dims) return value;
  return numbers(value) ? constant(dims, *numbers(value)) : add(op::Reshape{dims}, {value});
}

ValueId Rewriter::transpose(ValueId value, std::vector<int> order) {
  return std::is_sorted(order.begin(), order.end()) ? value : add(op::Transpose{std::move(order)}, {value});
}

ValueId Rewriter::to_tokens(ValueId rows, std::int64_t channels) {
  const std::int64_t count = element_count(shape(rows)) / channels;
  if (numbers(rows) && (count == 1 || channels == 1)) return reshape(rows, {1, channels, 1, count});
  return transpose(reshape(rows, {1, 1, count, channels}), {0, 3, 1, 2});
}

std::optional<hal::View> view_after(const Node& node, const hal::View& view, const Shape& output) {
  if (output.empty()) return {};
  if (const auto* slice = std::get_if<op::Slice>(&node.op)) return plan::views::slice(view, *slice);
  if (const auto* transpose = std::get_if<op::Transpose>(&node.op))
    return plan::views::transpose(view, transpose->order);
  if (std::holds_alternative<op::Reshape>(node.op)) return plan::views::reshape(view, output);
  return {};
}

bool has_strides(const hal::View& view, const Shape& strides) {
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    if (view.dims[axis] > 1 && view.strides[axis] != strides[axis]) return false;
  return true;
}

}  // namespace saccade::passes
