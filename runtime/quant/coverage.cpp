#include "runtime/quant/coverage.h"

#include <algorithm>

namespace saccade::quant {
namespace {

/// Longer sums of products of two codes could overflow 32 bits.
constexpr std::int64_t kMaxSumLength = 130000;
/// A small layer on a 1x1 image, as in squeeze-and-excitation, costs nothing in float, and calibration sees
/// just one number of each of its channels in a frame.
constexpr std::int64_t kSmallLayerMultiplies = std::int64_t{1} << 18;

bool is_image(const Shape& shape) { return shape.size() == 4 && shape[0] == 1; }

bool can_read_int8(const Graph& graph, const Node& node, const op::Conv& conv) {
  const Value& input = graph.values[node.inputs[0]];
  if (input.constant || !is_image(input.shape)) return false;
  // Tokens of four numbers are a transformer's boxes, and 256 steps across a picture are too few for them.
  if (input.shape[1] <= 4 && input.shape[2] == 1 && node.inputs[0] != graph.inputs[0]) return false;
  if (input.shape[1] / conv.groups * conv.window.height * conv.window.width > kMaxSumLength) return false;
  return input.shape[2] * input.shape[3] > 1 || multiply_count(graph, node) > kSmallLayerMultiplies;
}

bool only_moves(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  if (const auto* pool = std::get_if<op::Pool>(&op)) return pool->kind == hal::Pool::Kind::max;
  if (const auto* resize = std::get_if<op::Resize>(&op))
    return resize->sampling != op::Resize::Sampling::linear;
  if (const auto* pad = std::get_if<op::Pad>(&op))
    return pad->value == 0 && pad->before[1] == 0 && pad->after[1] == 0;
  return is_any<op::Concat, op::Slice>(op) || keeps_channels(graph, node);
}

/// The inputs that may as well be INT8 once the node's output is.
std::vector<ValueId> followers(const Graph& graph, const Node& node) {
  if (std::holds_alternative<op::Conv>(node.op)) return {node.inputs.begin() + 1, node.inputs.end()};
  if (std::holds_alternative<op::Pool>(node.op) || std::holds_alternative<op::Resize>(node.op) ||
      only_moves(graph, node))
    return node.inputs;
  const auto* binary = std::get_if<op::Binary>(&node.op);
  if (binary == nullptr ||
      (binary->kind != hal::Binary::Kind::add && binary->kind != hal::Binary::Kind::multiply))
    return {};
  std::vector<ValueId> inputs;
  for (const ValueId input : node.inputs) {
    if (graph.values[input].constant) return {};
    if (graph.shape(input) == graph.shape(node.outputs[0])) inputs.push_back(input);
  }
  return inputs;
}

}  // namespace

std::vector<bool> head_values(const Model& model) {
  std::vector<bool> read(model.graph.values.size());
  if (!model.head) return read;
  for (const ValueId value : values_read_by(*model.head)) read[value] = true;
  return read;
}

Layers quantisable_layers(const Model& model) {
  const std::vector<bool> in_head = head_values(model);
  const std::vector<std::string>& ignored = model.hints.float_layers;
  Layers layers;
  for (std::size_t index = 0; index < model.graph.nodes.size(); ++index) {
    const Node& node = model.graph.nodes[index];
    const auto* conv = std::get_if<op::Conv>(&node.op);
    if (conv != nullptr && can_read_int8(model.graph, node, *conv) && !in_head[node.inputs[0]] &&
        std::find(ignored.begin(), ignored.end(), node.name) == ignored.end())
      layers.push_back(static_cast<int>(index));
  }
  return layers;
}

std::vector<bool> covered_values(const Model& model, const Layers& layers) {
  const Graph& graph = model.graph;
  const std::vector<bool> in_head = head_values(model);
  std::vector<bool> covered(graph.values.size());
  for (const int layer : layers) covered[graph.nodes[layer].inputs[0]] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!covered[node->outputs[0]]) continue;
    for (const ValueId input : followers(graph, *node))
      if (!graph.values[input].constant && !in_head[input] && is_image(graph.shape(input)))
        covered[input] = true;
  }
  return covered;
}

std::vector<ChannelLink> channel_links(const Graph& graph, const Node& node) {
  const Shape& output = graph.shape(node.outputs[0]);
  if (!is_image(output) || !only_moves(graph, node)) return {};
  const auto* concat = std::get_if<op::Concat>(&node.op);
  std::vector<ChannelLink> links;
  for (const ValueId input : node.inputs) {
    Span span{0, graph.shape(input)[1], 1};
    if (const auto* slice = std::get_if<op::Slice>(&node.op))
      for (const op::Slice::Range& range : slice->ranges)
        if (range.axis == 1) span = slice_span(range, graph.shape(input)[1]);
    const std::size_t first = concat != nullptr && concat->axis == 1 ? links.size() : 0;
    for (std::int64_t i = 0; i < span.count; ++i)
      links.push_back({input, static_cast<std::size_t>(span.first + i * span.step), first + i});
  }
  return links;
}

Graph restrict_to(const Model& model, const Graph& whole, const Layers& layers) {
  Graph graph = model.graph;
  const std::vector<bool> covered = covered_values(model, layers);
  for (std::size_t value = 0; value < covered.size(); ++value)
    if (covered[value]) graph.values[value].quantisation = whole.values[value].quantisation;
  for (const int layer : layers) graph.nodes[layer] = whole.nodes[layer];
  return graph;
}

}  // namespace saccade::quant
