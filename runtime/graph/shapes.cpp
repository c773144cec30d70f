// Shape inference, which is also where a graph from any file is validated.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/graph/graph.h"
#include "saccade/error.h"

namespace saccade {
namespace {

op::Operands operands_of(const Graph& graph, const Node& node) {
  op::Operands operands;
  for (const ValueId input : node.inputs) operands.shapes.push_back(graph.shape(input));
  if (!graph.inputs.empty()) operands.picture = graph.shape(graph.inputs[0]);
  return operands;
}

template <class Kind, class = void>
constexpr bool kMultiplies = false;
template <class Kind>
constexpr bool kMultiplies<Kind, std::void_t<decltype(&Kind::multiplies)>> = true;

void check_quantisation(const Value& value, const std::optional<Quantisation>& quantisation) {
  if (!quantisation) return;
  const auto count = static_cast<std::int64_t>(quantisation->scale.size());
  const bool fits = quantisation->zero_point.size() == quantisation->scale.size() &&
                    (count == 1 || (value.shape.size() > 1 && count == value.shape[1]));
  const bool positive = std::all_of(quantisation->scale.begin(), quantisation->scale.end(),
                                    [](float scale) { return scale > 0 && std::isfinite(scale); });
  op::require(fits && positive, "tensor '{}': its scales do not fit its shape, or are not positive",
              value.name);
}

/// The usual reason for layers not to fit together is that one path rounded its size and another did not.
std::string size_hint(const Graph& graph, const Op& op) {
  const bool joins = std::holds_alternative<op::Concat>(op) || std::holds_alternative<op::Binary>(op) ||
                     std::holds_alternative<op::Reshape>(op);
  if (!joins || graph.inputs.empty()) return "";
  const Shape& input = graph.shape(graph.inputs[0]);
  if (input.size() != 4 || (input[2] % 32 == 0 && input[3] % 32 == 0)) return "";
  return fmt::format(" (the input is {}x{}, and most detectors need multiples of 32)", input[3], input[2]);
}

}  // namespace

std::int64_t multiply_count(const Graph& graph, const Node& node) {
  const auto count = [&](const auto& kind) -> std::int64_t {
    if constexpr (kMultiplies<std::decay_t<decltype(kind)>>)
      return kind.multiplies(operands_of(graph, node), graph.shape(node.outputs[0]));
    return 0;
  };
  return std::visit(count, node.op);
}

void infer_shape(Graph& graph, Node& node) {
  try {
    const std::size_t outputs = std::holds_alternative<op::TopK>(node.op) ? 2 : 1;
    op::require(!node.inputs.empty() && node.outputs.size() == outputs, "it lacks an input or an output");
    const Shape shape = std::visit([&](auto& kind) { return kind.infer(operands_of(graph, node)); }, node.op);
    op::check_shape(shape);
    for (const ValueId output : node.outputs) graph.values[output].shape = shape;
  } catch (const InputError& error) {
    throw InputError(fmt::format("layer '{}' ({}): {}{}", node.name, op_name(node.op), error.what(),
                                 size_hint(graph, node.op)));
  }
}

void infer_shapes(Graph& graph) {
  op::require(graph.nodes.size() <= kMaxNodes, "it has more than {} layers", kMaxNodes);
  std::vector<bool> ready(graph.values.size());
  const auto exists = [&](ValueId id) { return id >= 0 && id < static_cast<ValueId>(ready.size()); };
  const auto define = [&](ValueId id) {
    op::require(exists(id) && !ready[id], "a tensor is missing, or is written twice");
    ready[id] = true;
  };
  for (std::size_t id = 0; id < graph.values.size(); ++id) {
    const Value& value = graph.values[id];
    if (!value.constant) continue;
    op::require(static_cast<std::int64_t>(value.constant->size()) == element_count(value.shape),
                "the constant '{}' does not fill its shape", value.name);
    ready[id] = true;
  }
  for (const ValueId input : graph.inputs) {
    define(input);
    op::check_shape(graph.shape(input));
  }
  for (Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      op::require(exists(input) && ready[input], "layer '{}' reads a tensor that nothing before it writes",
                  node.name);
      op::check_shape(graph.shape(input));
    }
    for (const ValueId output : node.outputs) define(output);
    infer_shape(graph, node);
  }
  for (const ValueId output : graph.outputs)
    op::require(exists(output) && ready[output], "nothing writes an output");
  for (const Value& value : graph.values) check_quantisation(value, value.quantisation);
}

}  // namespace saccade
