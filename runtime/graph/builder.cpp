#include "runtime/graph/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/join.h"
#include "saccade/error.h"

namespace saccade {
namespace {

constexpr std::size_t kMaxHeldBytes = std::size_t{256} << 20;
constexpr std::size_t kBytesForFilter = 40;  ///< Its bias, and the few numbers that go with that.
constexpr std::size_t kBytesForInput = 256;  ///< It stands for the time to check and plan one, too.

std::size_t filters_of(const Op& op) {
  if (const auto* conv = std::get_if<op::Conv>(&op)) return conv->bias.size();
  const auto* deconv = std::get_if<op::Deconv>(&op);
  return deconv != nullptr ? deconv->bias.size() : 0;
}

bool are_finite(const std::vector<float>& numbers) {
  return std::all_of(numbers.begin(), numbers.end(), [](float x) { return std::isfinite(x); });
}

template <class Filters>
bool has_finite_weights(const Filters* layer) {
  return layer == nullptr || ((!layer->weights || are_finite(*layer->weights)) && are_finite(layer->bias));
}

ValueId add_value(Graph& graph, const std::string& name, Shape shape) {
  if (shape.size() > hal::kMaxRank || element_count(shape) > kMaxElements) {
    throw InputError(fmt::format("tensor '{}': {} is over the limit of {} axes and {} numbers", name,
                                 to_string(shape), hal::kMaxRank, kMaxElements));
  }
  graph.values.push_back({name, std::move(shape)});
  return static_cast<ValueId>(graph.values.size()) - 1;
}

}  // namespace

void GraphBuilder::hold(std::size_t bytes) {
  if ((held_ += bytes) > kMaxHeldBytes)
    throw InputError(fmt::format("its layers' biases, constants and connections are over the limit of {} MiB",
                                 kMaxHeldBytes >> 20));
}

ValueId GraphBuilder::input(const std::string& name, Shape shape) {
  if (element_count(shape) == 0) {
    throw InputError(fmt::format("input '{}': the shape {} is empty", name, to_string(shape)));
  }
  graph_.inputs.push_back(add_value(graph_, name, std::move(shape)));
  return graph_.inputs.back();
}

ValueId GraphBuilder::constant(const std::string& name, Shape shape, std::vector<float> numbers) {
  if (static_cast<std::int64_t>(numbers.size()) != element_count(shape)) {
    throw InputError(fmt::format("tensor '{}': {} numbers do not fill the shape {}", name, numbers.size(),
                                 to_string(shape)));
  }
  hold(numbers.size() * sizeof(float));
  const ValueId id = add_value(graph_, name, std::move(shape));
  graph_.values[id].constant = share(std::move(numbers));
  return id;
}

ValueId GraphBuilder::add(const std::string& name, Op op, std::vector<ValueId> inputs) {
  if (graph_.nodes.size() >= kMaxNodes)
    throw InputError(fmt::format("it has more than {} layers", kMaxNodes));
  hold(filters_of(op) * kBytesForFilter + inputs.size() * kBytesForInput);
  Node node{name, std::move(inputs), {add_value(graph_, name, {})}, std::move(op)};
  if (std::holds_alternative<op::TopK>(node.op))
    node.outputs.push_back(add_value(graph_, name + "/indices", {}));
  infer_shape(graph_, node);
  graph_.nodes.push_back(std::move(node));
  return graph_.nodes.back().outputs[0];
}

ValueId GraphBuilder::activation(const std::string& name, ValueId x, hal::Activation activation) {
  return add(name, op::Unary{hal::Unary::Kind::activation, activation}, {x});
}

ValueId GraphBuilder::unary(const std::string& name, hal::Unary::Kind kind, ValueId x, float alpha,
                            float beta) {
  return add(name, op::Unary{kind, {}, alpha, beta}, {x});
}

ValueId GraphBuilder::binary(const std::string& name, hal::Binary::Kind kind, ValueId a, ValueId b) {
  return add(name, op::Binary{kind, {}}, {a, b});
}

ValueId GraphBuilder::slice(const std::string& name, ValueId x, int axis, std::int64_t start,
                            std::int64_t end) {
  return add(name, op::Slice{{{axis, start, end, 1}}}, {x});
}

ValueId GraphBuilder::reshape(const std::string& name, ValueId x, Shape dims) {
  return add(name, op::Reshape{std::move(dims)}, {x});
}

ValueId GraphBuilder::scale_channels(const std::string& name, ValueId x, std::vector<float> scale,
                                     std::vector<float> shift) {
  Shape channels = shape(x);
  if (channels.size() < 2) throw InputError(fmt::format("layer '{}': its input has no channels", name));
  for (std::size_t axis = 0; axis < channels.size(); ++axis) {
    if (axis != 1) channels[axis] = 1;
  }
  if (!scale.empty()) {
    x = binary(shift.empty() ? name : name + "/scaled", hal::Binary::Kind::multiply, x,
               constant(name + "/scale", channels, std::move(scale)));
  }
  if (shift.empty()) return x;
  return binary(name, hal::Binary::Kind::add, x, constant(name + "/shift", channels, std::move(shift)));
}

void check_finite_weights(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    const auto* conv = std::get_if<op::Conv>(&node.op);
    if (!has_finite_weights(conv) || !has_finite_weights(std::get_if<op::Deconv>(&node.op)) ||
        (conv != nullptr && conv->int8 &&
         !(are_finite(conv->int8->multiplier) && are_finite(conv->int8->bias))))
      throw InputError(fmt::format(
          "layer '{}': its weights, with any batch norm, come to a NaN or an infinity", node.name));
  }
}

Floats channels_last(const float* weights, std::int64_t filters, std::int64_t channels, std::int64_t taps) {
  std::vector<float> result(filters * channels * taps);
  for (std::int64_t filter = 0; filter < filters; ++filter) {
    float* out = result.data() + filter * channels * taps;
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      for (std::int64_t tap = 0; tap < taps; ++tap) out[tap * channels + channel] = *weights++;
    }
  }
  return share(std::move(result));
}

void Unsupported::throw_if_any(const std::string& path) const {
  if (empty()) return;
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& [layer, what] : layers_) names[what].push_back(layer);
  std::string message =
      fmt::format("{}: {} not supported:", path, layers_.size() == 1 ? "a layer is" : "these layers are");
  for (const auto& [what, list] : names) message += fmt::format("\n  {}: {}", what, join(list));
  throw InputError(message);
}

}  // namespace saccade
