// Layer and RMS normalisation, from the arithmetic that spells them.
#include <cmath>

#include "runtime/passes/rewriter.h"

namespace saccade::passes {
namespace {

/// Longer rows are group or instance norms. They have too few rows for kernels that share their work by row.
constexpr std::int64_t kMostNormalised = 4096;

struct Norm {
  ValueId input;
  int axis;
  op::LayerNorm op;
};

class NormMatcher {
 public:
  explicit NormMatcher(const Rewriter& graph) : graph_(graph) {}

  /// With up to `affine_steps` scales and shifts after it.
  std::optional<Norm> match(ValueId value, int affine_steps) const {
    if (const Node* quotient = graph_.binary(value, Kind::divide))
      return standardised(quotient->inputs[0], graph_.operand(quotient->inputs[1], hal::Unary::Kind::sqrt));
    const Node *product = graph_.binary(value, Kind::multiply), *sum = graph_.binary(value, Kind::add);
    const Node* node = product != nullptr ? product : sum;
    for (int i = 0; node != nullptr && i < 2; ++i) {
      const ValueId x = node->inputs[i], other = node->inputs[1 - i];
      if (graph_.shape(x) != graph_.shape(value)) continue;
      if (!graph_.numbers(other)) {
        if (auto norm = product != nullptr ? standardised(x, under_inverse_root(other)) : std::nullopt)
          return norm;
      } else if (affine_steps > 0 && graph_.has_one_reader(x)) {
        if (auto norm = match(x, affine_steps - 1); norm && absorb(*norm, other, product != nullptr))
          return norm;
      }
    }
    return {};
  }

 private:
  using Kind = hal::Binary::Kind;

  /// For x / sqrt(`variance`), where that is the mean of x squared, plus a number.
  std::optional<Norm> standardised(ValueId x, ValueId variance) const {
    const Node* sum = graph_.binary(variance, Kind::add);
    if (sum == nullptr) return {};
    const int first = graph_.scalar(sum->inputs[0]) ? 1 : 0;
    const std::optional<float> epsilon = graph_.scalar(sum->inputs[1 - first]);
    const int axis = axis_of_mean(sum->inputs[first]);
    if (!epsilon || !(*epsilon >= 0) || !std::isfinite(*epsilon) || axis < 0) return {};
    const ValueId squared = root_of(graph_.writer<op::Reduce>(sum->inputs[first])->inputs[0]);
    const ValueId uncentred = before_centring(x, axis);
    if (squared != x && (uncentred == kNoValue || before_centring(squared, axis) != uncentred)) return {};
    const Shape shape = graph_.shape(x);
    if (shape.size() != graph_.shape(variance).size() || shape[axis] > kMostNormalised) return {};
    return Norm{uncentred != kNoValue ? uncentred : x,
                axis,
                {std::vector<float>(shape[axis], 1), std::vector<float>(shape[axis]), *epsilon,
                 uncentred != kNoValue}};
  }

  /// -1 unless the value is a mean along one axis.
  int axis_of_mean(ValueId value) const {
    const Node* node = graph_.writer<op::Reduce>(value);
    if (node == nullptr) return -1;
    const auto& reduce = std::get<op::Reduce>(node->op);
    return reduce.kind == hal::Reduce::Kind::mean && reduce.axes.size() == 1 ? reduce.axes[0] : -1;
  }

  /// x, for x - mean(x).
  ValueId before_centring(ValueId value, int axis) const {
    const Node* difference = graph_.binary(value, Kind::subtract);
    if (difference == nullptr || axis_of_mean(difference->inputs[1]) != axis) return kNoValue;
    const ValueId x = difference->inputs[0];
    return graph_.writer<op::Reduce>(difference->inputs[1])->inputs[0] == x ? x : kNoValue;
  }

  ValueId base_of(ValueId value, float exponent) const {
    const Node* power = graph_.binary(value, Kind::power);
    return power != nullptr && graph_.scalar(power->inputs[1]) == exponent ? power->inputs[0] : kNoValue;
  }

  /// x, for x squared.
  ValueId root_of(ValueId value) const {
    const Node* product = graph_.binary(value, Kind::multiply);
    return product != nullptr && product->inputs[0] == product->inputs[1] ? product->inputs[0]
                                                                          : base_of(value, 2);
  }

  /// x, for 1 / sqrt(x).
  ValueId under_inverse_root(ValueId value) const {
    const Node* quotient = graph_.binary(value, Kind::divide);
    const ValueId root = quotient != nullptr && graph_.scalar(quotient->inputs[0]) == 1.F
                             ? quotient->inputs[1]
                             : graph_.operand(value, hal::Unary::Kind::reciprocal);
    return root != kNoValue ? graph_.operand(root, hal::Unary::Kind::sqrt) : base_of(value, -0.5F);
  }

  /// Takes in a factor or a term, if it varies along no other axis than the norm's.
  bool absorb(Norm& norm, ValueId constant, bool factor) const {
    const std::vector<float>& numbers = *graph_.numbers(constant);
    const Shape shape = graph_.shape(constant);
    const auto axis = static_cast<std::ptrdiff_t>(norm.axis + shape.size() - graph_.shape(norm.input).size());
    if (numbers.size() != 1 && (axis < 0 || shape[axis] != element_count(shape))) return false;
    for (std::size_t c = 0; c < norm.op.scale.size(); ++c) {
      const float number = numbers[c % numbers.size()];
      if (factor) norm.op.scale[c] *= number;
      norm.op.shift[c] = factor ? norm.op.shift[c] * number : norm.op.shift[c] + number;
    }
    return true;
  }

  const Rewriter& graph_;
};

}  // namespace

ValueId as_layer_norm(Rewriter& graph, const Node& node) {
  const std::optional<Norm> norm = NormMatcher(graph).match(node.outputs[0], 2);
  if (!norm) return kNoValue;
  const Shape shape = graph.shape(norm->input);
  const std::int64_t channels = shape[norm->axis];
  const std::int64_t outer = element_count({shape.begin(), shape.begin() + norm->axis});
  const std::int64_t inner = element_count(shape) / outer / channels;
  const ValueId rows = graph.transpose(graph.reshape(norm->input, {outer, channels, inner}), {0, 2, 1});
  const ValueId result = graph.to_rows(graph.add(norm->op, {graph.to_tokens(rows, channels)}));
  return graph.transpose(graph.reshape(result, {outer, inner, channels}), {0, 2, 1});
}

}  // namespace saccade::passes
