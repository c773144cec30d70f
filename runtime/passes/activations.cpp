// Activations that exporters write as several operations.
#include <cmath>

#include "runtime/passes/editor.h"
#include "runtime/passes/passes.h"

namespace saccade::passes {
namespace {

using hal::Activation;
using Binary = hal::Binary::Kind;
using Unary = hal::Unary::Kind;

/// Loose enough for a constant that was stored as FP16.
bool near(float a, float b) { return std::abs(a - b) <= 3e-4F * std::abs(b); }

class Matcher {
 public:
  Matcher(const Graph& graph, const Editor& editor) : graph_(graph), editor_(editor) {}

  /// The activation that `x` times `gate` amounts to, or `identity`.
  Activation::Kind gated(ValueId x, ValueId gate) const {
    if (operand(gate, Unary::activation, Activation::logistic) == x) return Activation::silu;
    if (operand(operand(gate, Unary::tanh), Unary::softplus) == x) return Activation::mish;
    if (operand(gate, Unary::hard_sigmoid) == x && near(unary(gate).alpha, 1.F / 6) &&
        unary(gate).beta == 0.5F) {
      return Activation::hard_swish;
    }
    return shifted_relu6(sixth_of(gate)) == x ? Activation::hard_swish : Activation::identity;
  }

  /// x, where `value` is x * relu6(x + 3) / 6 with the division last.
  ValueId late_hard_swish(ValueId value) const {
    const Node* product = binary(sixth_of(value), Binary::multiply);
    for (int i = 0; product != nullptr && i < 2; ++i) {
      if (shifted_relu6(product->inputs[1 - i]) == product->inputs[i]) return product->inputs[i];
    }
    return kNoValue;
  }

  /// x, where `value` is x * (1 + erf(x / sqrt(2))) / 2, with its three factors in any order.
  ValueId gelu(ValueId value) const {
    const ValueId doubled = half_of(value);
    const Node* product = binary(doubled != kNoValue ? doubled : value, Binary::multiply);
    for (int i = 0; product != nullptr && i < 2; ++i) {
      const ValueId x = product->inputs[i], gate = product->inputs[1 - i];
      if (doubled != kNoValue ? erf_gated(gate) == x : erf_gated(half_of(gate)) == x) return x;
      if (doubled == kNoValue && half_of(x) != kNoValue && erf_gated(gate) == half_of(x)) return half_of(x);
    }
    return kNoValue;
  }

  const Node* binary(ValueId value, Binary kind) const {
    const Node* node = value == kNoValue ? nullptr : editor_.writer_as<op::Binary>(value);
    if (node == nullptr) return nullptr;
    const auto& op = std::get<op::Binary>(node->op);
    return op.kind == kind && op.activation.kind == Activation::identity ? node : nullptr;
  }

 private:
  const op::Unary& unary(ValueId value) const { return std::get<op::Unary>(editor_.writer(value)->op); }

  /// What that function was applied to, to give `value`. Like the rest, it passes kNoValue on.
  ValueId operand(ValueId value, Unary kind, Activation::Kind activation = Activation::identity) const {
    if (value == kNoValue || editor_.writer_as<op::Unary>(value) == nullptr) return kNoValue;
    const bool same = unary(value).kind == kind &&
                      (kind != Unary::activation || unary(value).activation.kind == activation);
    return same ? editor_.writer(value)->inputs[0] : kNoValue;
  }

  /// x, where `value` is x combined with the scalar `number`.
  ValueId operand(ValueId value, Binary kind, float number) const {
    const Node* node = binary(value, kind);
    for (int i = 0; node != nullptr && i < (kind == Binary::divide ? 1 : 2); ++i) {
      const ValueId x = node->inputs[i];
      const auto scalar = editor_.scalar(node->inputs[1 - i]);
      if (scalar && near(*scalar, number) && graph_.shape(x) == graph_.shape(value)) return x;
    }
    return kNoValue;
  }

  /// x, where `value` is x / `divisor`.
  ValueId dividend(ValueId value, float divisor) const {
    const ValueId x = operand(value, Binary::divide, divisor);
    return x != kNoValue ? x : operand(value, Binary::multiply, 1 / divisor);
  }
  ValueId half_of(ValueId value) const { return dividend(value, 2); }
  ValueId sixth_of(ValueId value) const { return dividend(value, 6); }

  /// x, where `value` is 1 + erf(x / sqrt(2)).
  ValueId erf_gated(ValueId value) const {
    return dividend(operand(operand(value, Binary::add, 1), Unary::erf), std::sqrt(2.F));
  }

  /// x, where `value` is relu6(x + 3).
  ValueId shifted_relu6(ValueId value) const {
    const ValueId sum = operand(value, Unary::activation, Activation::clip);
    if (sum == kNoValue || !(unary(value).activation == Activation{Activation::clip, 0, 6})) return kNoValue;
    return operand(sum, Binary::add, 3);
  }

  const Graph& graph_;
  const Editor& editor_;
};

}  // namespace

void recognise_activations(Graph& graph) {
  Editor editor(graph);
  const Matcher matcher(graph, editor);
  const auto replace = [&](Node& node, ValueId x, Activation activation) {
    node.op = op::Unary{Unary::activation, activation};
    editor.set_inputs(node, {x});
  };
  for (Node& node : graph.nodes) {
    const ValueId y = node.outputs[0];
    if (const ValueId x = matcher.late_hard_swish(y); x != kNoValue)
      replace(node, x, {Activation::hard_swish});
    if (const ValueId x = matcher.gelu(y); x != kNoValue) {
      node.op = op::Unary{Unary::gelu};
      editor.set_inputs(node, {x});
    }
    for (int i = 0; i < 2 && matcher.binary(y, Binary::multiply) != nullptr; ++i) {
      const Activation::Kind kind = matcher.gated(node.inputs[i], node.inputs[1 - i]);
      if (kind != Activation::identity) replace(node, node.inputs[i], {kind});
    }
    if (matcher.binary(y, Binary::prelu) != nullptr && graph.shape(node.inputs[0]) == graph.shape(y)) {
      if (const auto slope = editor.scalar(node.inputs[1]))
        replace(node, node.inputs[0], {Activation::leaky, *slope});
    }
  }
  editor.finish();
  remove_dead_nodes(graph);
}

}  // namespace saccade::passes
