#include "runtime/gradient/backward.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/join.h"
#include "runtime/gradient/slopes.h"
#include "saccade/error.h"

namespace saccade::gradient {
namespace {

using hal::BinaryKind;

/// Each filter's weights for each input channel become that channel's for the filter, turned half round.
Floats flipped_weights(const op::Conv& conv, std::int64_t channels) {
  const std::int64_t inputs = channels / conv.groups, outputs = conv.filters / conv.groups;
  const std::int64_t taps = std::int64_t{conv.window.height} * conv.window.width;
  std::vector<float> flipped(conv.weights->size());
  const float* from = conv.weights->data();
  for (std::int64_t filter = 0; filter < conv.filters; ++filter)
    for (std::int64_t tap = taps - 1; tap >= 0; --tap)
      for (std::int64_t input = 0; input < inputs; ++input)
        flipped[((filter / outputs * inputs + input) * taps + tap) * outputs + filter % outputs] = *from++;
  return share(std::move(flipped));
}

/// Puts zeros after each row and column, to undo a stride.
Expression spread(const Expression& image, const hal::Window& window) {
  if (window.stride_y == 1 && window.stride_x == 1) return image;
  op::Resize repeat;
  repeat.height = image.shape()[2] * window.stride_y;
  repeat.width = image.shape()[3] * window.stride_x;
  std::vector<float> kept(repeat.height * repeat.width);
  for (std::int64_t y = 0; y < repeat.height; y += window.stride_y)
    for (std::int64_t x = 0; x < repeat.width; x += window.stride_x) kept[y * repeat.width + x] = 1;
  return image.apply(repeat) * image.constant({repeat.height, repeat.width}, std::move(kept));
}

/// It is a convolution too, of stride 1.
Expression conv_gradient(const op::Conv& conv, const Shape& input, const Expression& to_output) {
  Expression image = spread(to_output, conv.window);
  op::Conv back;
  back.filters = static_cast<int>(input[1]);
  back.groups = conv.groups;
  back.weights = flipped_weights(conv, input[1]);
  back.bias.resize(back.filters);
  back.window = conv.window;
  back.window.stride_y = back.window.stride_x = 1;
  // Padding that would be negative is cut off the image instead.
  const auto fit = [&](int axis, int reach, int& before, int& after) {
    const std::int64_t size = image.shape()[axis];
    after = static_cast<int>(input[axis] + before - size);
    before = reach - before;
    if (before < 0 || after < 0)
      image = image.apply(op::Slice{{{axis, std::max(-before, 0), size + std::min(after, 0)}}});
    before = std::max(before, 0);
    after = std::max(after, 0);
  };
  fit(2, (conv.window.height - 1) * conv.window.dilation_y, back.window.pad_top, back.border.pad_bottom);
  fit(3, (conv.window.width - 1) * conv.window.dilation_x, back.window.pad_left, back.border.pad_right);
  return image.apply(std::move(back));
}

/// Sums over the axes along which a value of `shape` was broadcast.
Expression summed_to(Expression whole, const Shape& shape) {
  const Shape from = whole.shape();
  if (from == shape) return whole;
  const int added = static_cast<int>(from.size() - shape.size());
  for (int axis = 0; axis < static_cast<int>(from.size()); ++axis)
    if (from[axis] > 1 && (axis < added || shape[axis - added] == 1))
      whole = whole.apply(op::Reduce{hal::ReduceKind::sum, {axis}});
  return whole.apply(op::Reshape{shape});
}

/// The gradient to one input of a node: a visitor of its operation. It gives nothing where it has no rule.
class Rule {
 public:
  using Result = std::optional<Expression>;

  Rule(GraphBuilder& builder, const Node& node, std::size_t input, ValueId to_output)
      : builder_(builder),
        node_(node),
        input_(input),
        x_(of(node.inputs[input])),
        y_(of(node.outputs[0])),
        g_(of(to_output)) {}

  template <class Other>
  Result operator()(const Other& /*op*/) const {
    return std::nullopt;
  }

  Result operator()(const op::Conv& conv) const {
    if (conv.binary || !conv.weights) return std::nullopt;
    return conv_gradient(conv, x_.shape(), g_);
  }

  Result operator()(const op::Pool& pool) const {
    return x_.apply(op::PoolGradient{pool.kind, pool.window, pool.border}, g_);
  }

  /// Global pooling. Equal maxima share the gradient.
  Result operator()(const op::Reduce& reduce) const {
    const float share =
        static_cast<float>(element_count(y_.shape())) / static_cast<float>(element_count(x_.shape()));
    if (reduce.kind == hal::ReduceKind::mean) return g_.affine(share).apply(op::Expand{x_.shape()});
    if (reduce.kind == hal::ReduceKind::sum) return g_.apply(op::Expand{x_.shape()});
    if (reduce.kind != hal::ReduceKind::max) return std::nullopt;
    const Expression maxima = x_.apply(op::Binary{BinaryKind::equal}, y_);
    return maxima * (g_ / summed_to(maxima, y_.shape()));
  }

  Result operator()(const op::Unary& unary) const {
    const Result slope = slope_of(unary, x_, y_);
    return slope ? Result(g_ * *slope) : std::nullopt;
  }

  Result operator()(const op::Binary& binary) const {
    const Result whole = before_broadcasting(binary.kind, of(node_.inputs[1 - input_]));
    return whole ? Result(summed_to(*whole, x_.shape())) : std::nullopt;
  }

  Result operator()(const op::Concat& concat) const {
    std::int64_t start = 0;
    for (std::size_t i = 0; i < input_; ++i) start += builder_.shape(node_.inputs[i])[concat.axis];
    return g_.apply(op::Slice{{{concat.axis, start, start + x_.shape()[concat.axis]}}});
  }

  Result operator()(const op::Slice& slice) const {
    Shape shape = x_.shape();
    op::Pad pad{Shape(shape.size()), Shape(shape.size())};
    for (const op::Slice::Range& range : slice.ranges) {
      const Span span = slice_span(range, shape[range.axis]);
      if (span.step != 1) return std::nullopt;
      pad.before[range.axis] += span.first;
      pad.after[range.axis] += shape[range.axis] - span.first - span.count;
      shape[range.axis] = span.count;
    }
    return g_.apply(pad);
  }

  Result operator()(const op::Pad& pad) const {
    const Shape shape = x_.shape();
    op::Slice core;
    for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis)
      core.ranges.push_back({axis, pad.before[axis], pad.before[axis] + shape[axis]});
    return g_.apply(core);
  }

  Result operator()(const op::Reshape& /*op*/) const { return g_.apply(op::Reshape{x_.shape()}); }

  Result operator()(const op::Transpose& transpose) const {
    op::Transpose back{transpose.order};
    for (int axis = 0; axis < static_cast<int>(back.order.size()); ++axis)
      back.order[transpose.order[axis]] = axis;
    return g_.apply(back);
  }

 private:
  Expression of(ValueId value) const { return {builder_, node_.name + "/gradient", value}; }

  Result before_broadcasting(BinaryKind kind, const Expression& other) const {
    const bool first = input_ == 0;
    if (kind == BinaryKind::add) return g_;
    if (kind == BinaryKind::subtract) return first ? g_ : g_.affine(-1);
    if (kind == BinaryKind::multiply) return g_ * other;
    if (kind == BinaryKind::divide && first) return g_ / other;
    if (kind != BinaryKind::prelu || !first) return std::nullopt;
    const Expression positive = x_.above(0);
    return g_ * (positive + positive.affine(-1, 1) * other);
  }

  GraphBuilder& builder_;
  const Node& node_;
  std::size_t input_;
  Expression x_, y_, g_;  ///< The input, the output, and the gradient to the output.
};

std::string described(const Node& node) {
  const auto* conv = std::get_if<op::Conv>(&node.op);
  const char* kind = conv == nullptr ? op_name(node.op) : conv->binary ? "1-bit conv" : "INT8 conv";
  return fmt::format("'{}' ({})", node.name, kind);
}

}  // namespace

void unfuse(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const ValueId result = node.outputs[0];
    const auto then = [&](Op op, std::optional<ValueId> second = {}) {
      const auto between = static_cast<ValueId>(graph.values.size());
      graph.values.push_back({node.name + "/unfused", graph.shape(result)});
      graph.nodes.back().outputs[0] = between;
      graph.nodes.push_back({node.name, {between}, {result}, std::move(op)});
      if (second) graph.nodes.back().inputs.push_back(*second);
    };
    hal::Activation activation;
    std::optional<ValueId> residual;
    bool activate_last = false;
    if (auto* binary = std::get_if<op::Binary>(&node.op)) activation = std::exchange(binary->activation, {});
    if (auto* conv = std::get_if<op::Conv>(&node.op)) {
      activation = std::exchange(conv->activation, {});
      activate_last = std::exchange(conv->activate_last, false);
      if (node.inputs.size() == 2) residual = node.inputs[1];
      node.inputs.resize(1);
    }
    graph.nodes.push_back(node);
    if (residual && activate_last) then(op::Binary{}, residual);
    if (activation.kind != hal::Activation::identity) then(op::Unary{hal::UnaryKind::activation, activation});
    if (residual && !activate_last) then(op::Binary{}, residual);
  }
}

ValueId append_backward(Graph& graph, const std::vector<std::pair<ValueId, ValueId>>& seeds,
                        const std::string& path) {
  const std::vector<Node> forward = graph.nodes;
  std::vector<bool> varies(graph.values.size());
  varies[graph.inputs[0]] = true;
  for (const Node& node : forward)
    for (const ValueId output : node.outputs)
      varies[output] =
          std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) { return varies[input]; });

  GraphBuilder builder(graph);
  std::map<ValueId, ValueId> gradients;
  const auto accumulate = [&](ValueId value, ValueId part) {
    const auto [entry, first] = gradients.emplace(value, part);
    const std::string name = graph.values[value].name + "/gradient";
    if (!first) entry->second = builder.binary(name, BinaryKind::add, entry->second, part);
  };
  for (const auto& [value, seed] : seeds) {
    if (!varies[value])
      throw InputError(
          fmt::format("{}: tensor '{}' does not depend on the input", path, graph.values[value].name));
    accumulate(value, seed);
  }

  std::vector<std::string> refused;
  for (auto node = forward.rbegin(); node != forward.rend(); ++node) {
    const auto reached = std::find_if(node->outputs.begin(), node->outputs.end(),
                                      [&](ValueId output) { return gradients.count(output) != 0; });
    for (std::size_t i = 0; reached != node->outputs.end() && i < node->inputs.size(); ++i) {
      const ValueId input = node->inputs[i];
      if (!varies[input]) continue;
      const Rule::Result part = std::visit(Rule(builder, *node, i, gradients.at(*reached)), node->op);
      if (!part && (refused.empty() || refused.front() != described(*node)))
        refused.insert(refused.begin(), described(*node));
      // Anything of the right shape will do to go on with, so that one message names every such layer.
      accumulate(input, part ? part->id() : input);
    }
  }
  if (!refused.empty())
    throw InputError(fmt::format("{}: there is no gradient through {}. Name tensors that come before", path,
                                 join(refused)));
  return gradients.at(graph.inputs[0]);
}

}  // namespace saccade::gradient
