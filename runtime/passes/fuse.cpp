// Fusion of element-wise work into the convolution that feeds it.
#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/passes/editor.h"
#include "runtime/passes/passes.h"

namespace saccade::passes {
namespace {

using hal::Activation;
using Binary = hal::Binary::Kind;

/// y = x * scale + shift, with one entry for each channel of x.
struct ChannelMap {
  ValueId x;
  std::vector<float> scale, shift;
};

/// A constant's number for each channel of `shape`, if it varies along no other axis.
std::optional<std::vector<float>> per_channel(const Value& value, const Shape& shape) {
  if (!value.constant || shape.size() < 2) return std::nullopt;
  const std::vector<float>& numbers = *value.constant;
  if (numbers.size() == 1) return std::vector<float>(shape[1], numbers[0]);
  const auto axis = static_cast<std::ptrdiff_t>(value.shape.size() + 1 - shape.size());
  if (axis < 0 || value.shape[axis] != element_count(value.shape)) return std::nullopt;
  return numbers;
}

std::optional<ChannelMap> channel_map(const Graph& graph, const Node& node) {
  const Shape& shape = graph.shape(node.outputs[0]);
  if (shape.size() < 2) return std::nullopt;
  const auto all = [&](float number) { return std::vector<float>(shape[1], number); };
  if (const auto* unary = std::get_if<op::Unary>(&node.op);
      unary && unary->kind == hal::Unary::Kind::affine) {
    return ChannelMap{node.inputs[0], all(unary->alpha), all(unary->beta)};
  }
  const auto* binary = std::get_if<op::Binary>(&node.op);
  if (binary == nullptr || binary->activation.kind != Activation::identity) return std::nullopt;
  const bool constant_first = graph.values[node.inputs[0]].constant != nullptr;
  const ValueId x = node.inputs[constant_first ? 1 : 0];
  auto numbers = per_channel(graph.values[node.inputs[constant_first ? 0 : 1]], shape);
  if (!numbers || graph.shape(x) != shape) return std::nullopt;
  if (binary->kind == Binary::subtract && constant_first) return ChannelMap{x, all(-1), *numbers};
  for (float& number : *numbers) {
    if (binary->kind == Binary::subtract) number = -number;
    if (binary->kind == Binary::divide) number = 1 / number;
    if (!std::isfinite(number)) return std::nullopt;
  }
  if (binary->kind == Binary::add || binary->kind == Binary::subtract) return ChannelMap{x, all(1), *numbers};
  if (binary->kind == Binary::multiply || (binary->kind == Binary::divide && !constant_first)) {
    return ChannelMap{x, *numbers, all(0)};
  }
  return std::nullopt;
}

template <class Filters>
void apply(const ChannelMap& map, Filters& conv) {
  for (int k = 0; k < conv.filters; ++k) conv.bias[k] = conv.bias[k] * map.scale[k] + map.shift[k];
  if (!conv.weights || std::all_of(map.scale.begin(), map.scale.end(), [](float s) { return s == 1; }))
    return;
  std::vector<float> weights = *conv.weights;
  const std::size_t length = weights.size() / conv.filters;
  for (int k = 0; k < conv.filters; ++k) {
    for (std::size_t i = k * length; i < (k + 1) * length; ++i) weights[i] *= map.scale[k];
  }
  conv.weights = share(std::move(weights));
}

/// The clip that gives, after `map`, what `activation` gives before it: HGNetv2 scales and shifts each ReLU.
std::optional<Activation> moved_after(const Activation& activation, const ChannelMap& map) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const auto is_uniform = [](const std::vector<float>& numbers) {
    return std::equal(numbers.begin() + 1, numbers.end(), numbers.begin());
  };
  const bool relu = activation.kind == Activation::leaky && activation.alpha == 0;
  if ((!relu && activation.kind != Activation::clip) || !is_uniform(map.scale) || !is_uniform(map.shift))
    return {};
  const auto mapped = [&](float x) {
    return std::clamp(x * map.scale[0] + map.shift[0], -kLargest, kLargest);
  };
  const float one = mapped(activation.alpha), other = mapped(relu ? kLargest : activation.beta);
  return Activation{Activation::clip, std::min(one, other), std::max(one, other)};
}

/// The activation of a node that has room for one.
Activation* vacant_activation(Node& node) {
  Activation* slot = nullptr;
  if (auto* conv = std::get_if<op::Conv>(&node.op)) slot = &conv->activation;
  if (auto* deconv = std::get_if<op::Deconv>(&node.op)) slot = &deconv->activation;
  if (auto* binary = std::get_if<op::Binary>(&node.op)) slot = &binary->activation;
  return slot != nullptr && slot->kind == Activation::identity ? slot : nullptr;
}

class Fuser {
 public:
  Fuser(Graph& graph, std::vector<std::string>& names) : graph_(graph), editor_(graph), names_(names) {}

  void run() {
    for (Node& node : graph_.nodes) {
      absorb_padding(node);
      if (!fold_channel_map(node) && !fold_activation(node)) fold_residual(node);
    }
    editor_.finish();
  }

 private:
  /// The node that computes `value` for one reader alone. It may lie behind a reshape that keeps each
  /// channel's one number, as a fully connected layer does.
  Node* sole_source(ValueId value) const {
    if (!editor_.is_private(value)) return nullptr;
    const Node* reshape = editor_.writer_as<op::Reshape>(value);
    if (reshape == nullptr) return editor_.writer(value);
    const auto is_row = [&](ValueId id) {
      return graph_.shape(id).size() >= 2 && graph_.shape(id)[1] == element_count(graph_.shape(id));
    };
    const ValueId inner = reshape->inputs[0];
    return is_row(value) && is_row(inner) && editor_.is_private(inner) ? editor_.writer(inner) : nullptr;
  }

  /// `node`'s work is now done by `survivor`, so whatever wrote `x` writes its output instead.
  void dissolve(Node& node, ValueId x, const Node& survivor) {
    std::replace(names_.begin(), names_.end(), node.name, survivor.name);
    editor_.set_output(*editor_.writer(x), node.outputs[0]);
    editor_.remove(node);
  }

  void absorb_padding(Node& node) {
    auto* conv = std::get_if<op::Conv>(&node.op);
    Node* source = editor_.writer_as<op::Pad>(node.inputs[0]);
    if (conv == nullptr || source == nullptr || conv->binary || conv->border.rule != op::Border::Rule::floor)
      return;
    const auto& pad = std::get<op::Pad>(source->op);
    constexpr std::int64_t kMaxPad = 1024;
    if (pad.value != 0 || pad.before[0] + pad.before[1] + pad.after[0] + pad.after[1] != 0 ||
        std::max({pad.before[2], pad.before[3], pad.after[2], pad.after[3]}) > kMaxPad) {
      return;
    }
    conv->window.pad_top += static_cast<int>(pad.before[2]);
    conv->window.pad_left += static_cast<int>(pad.before[3]);
    conv->border.pad_bottom += static_cast<int>(pad.after[2]);
    conv->border.pad_right += static_cast<int>(pad.after[3]);
    std::vector<ValueId> inputs = node.inputs;
    const bool last_reader = editor_.is_private(inputs[0]);
    inputs[0] = source->inputs[0];
    editor_.set_inputs(node, inputs);
    if (last_reader) editor_.remove(*source);
  }

  bool fold_channel_map(Node& node) {
    const auto map = channel_map(graph_, node);
    Node* source = map ? sole_source(map->x) : nullptr;
    if (source == nullptr || source->inputs.size() != 1) return false;
    if (auto* conv = std::get_if<op::Conv>(&source->op)) {
      const std::optional<Activation> activation =
          vacant_activation(*source) != nullptr ? conv->activation : moved_after(conv->activation, *map);
      if (conv->binary || conv->int8 || !activation) return false;
      apply(*map, *conv);
      conv->activation = *activation;
    } else {
      if (vacant_activation(*source) == nullptr) return false;
      apply(*map, std::get<op::Deconv>(source->op));
    }
    dissolve(node, map->x, *source);
    return true;
  }

  bool fold_activation(Node& node) {
    const auto* unary = std::get_if<op::Unary>(&node.op);
    if (unary == nullptr || unary->kind != hal::Unary::Kind::activation) return false;
    Node* source = sole_source(node.inputs[0]);
    Activation* slot = source != nullptr ? vacant_activation(*source) : nullptr;
    if (slot == nullptr) return false;
    *slot = unary->activation;
    if (auto* conv = std::get_if<op::Conv>(&source->op)) conv->activate_last = source->inputs.size() == 2;
    dissolve(node, node.inputs[0], *source);
    return true;
  }

  /// Whether `node` can add `other` to its output at any input size. A pooled vector might broadcast at
  /// another.
  bool takes_residual(const Node* node, ValueId other) const {
    if (node == nullptr || node->inputs.size() != 1 || !editor_.is_private(node->outputs[0])) return false;
    const Shape& shape = graph_.shape(other);
    return shape == graph_.shape(node->outputs[0]) && !graph_.values[other].constant &&
           shape[2] * shape[3] > 1;
  }

  void fold_residual(Node& node) {
    const auto* sum = std::get_if<op::Binary>(&node.op);
    if (sum == nullptr || sum->kind != Binary::add || sum->activation.kind != Activation::identity) return;
    Node* conv = nullptr;
    ValueId residual = kNoValue;
    for (int i = 0; i < 2; ++i) {  // The later of two, so that neither waits for the other.
      Node* candidate = editor_.writer_as<op::Conv>(node.inputs[i]);
      if (!takes_residual(candidate, node.inputs[1 - i]) || (conv != nullptr && candidate < conv)) continue;
      conv = candidate;
      residual = node.inputs[1 - i];
    }
    if (conv == nullptr) return;
    // The convolution takes the sum's place in the order, where the residual is sure to be ready.
    std::replace(names_.begin(), names_.end(), node.name, conv->name);
    node.name = conv->name;
    node.op = std::move(conv->op);
    std::get<op::Conv>(node.op).activate_last = false;
    editor_.set_inputs(node, {conv->inputs[0], residual});
    editor_.remove(*conv);
  }

  Graph& graph_;
  Editor editor_;
  std::vector<std::string>& names_;
};

}  // namespace

void fuse(Graph& graph, std::vector<std::string>& names) { Fuser(graph, names).run(); }

}  // namespace saccade::passes
