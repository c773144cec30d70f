#include "runtime/graph/graph.h"
#include "base/join.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace saccade {

std::int64_t element_count(const Shape& shape) {
  constexpr std::int64_t kCap = std::int64_t{1} << 62;  // Far past any limit, so that nothing overflows.
  std::int64_t count = 1;
  for (const std::int64_t dim : shape) {
    if (dim <= 0) return 0;
    count = count > kCap / dim ? kCap : count * dim;
  }
  return count;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> dims;
  for (const std::int64_t dim : shape) dims.push_back(std::to_string(dim));
  return dims.empty() ? "scalar" : join(dims, "x");
}

const char* op_name(const Op& op) {
  constexpr std::array<const char*, std::variant_size_v<Op>> kNames{
      "conv",   "deconv", "pool", "resize", "unary", "binary",    "reduce",  "softmax", "matmul",
      "gather", "top_k",  "lrn",  "concat", "slice", "transpose", "reshape", "expand",  "pad"};
  return kNames[op.index()];
}

Floats share(std::vector<float> numbers) {
  return std::make_shared<const std::vector<float>>(std::move(numbers));
}

ValueId find_value(const Graph& graph, const std::string& name) {
  ValueId id = static_cast<ValueId>(graph.values.size()) - 1;
  while (id != kNoValue && graph.values[id].name != name) --id;
  return id;
}

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId value : graph.outputs) needed[value] = true;
  std::vector<Node> live;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(),
                     [&](ValueId value) { return needed[value]; }))
      continue;
    for (const ValueId value : node->inputs) needed[value] = true;
    live.push_back(std::move(*node));
  }
  std::reverse(live.begin(), live.end());
  graph.nodes = std::move(live);
}

std::vector<int> writers_of(const Graph& graph) {
  std::vector<int> writers(graph.values.size(), -1);
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId value : graph.nodes[i].outputs) writers[value] = static_cast<int>(i);
  }
  return writers;
}

std::vector<std::vector<int>> readers_of(const Graph& graph) {
  std::vector<std::vector<int>> readers(graph.values.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const ValueId value : graph.nodes[i].inputs) readers[value].push_back(static_cast<int>(i));
  }
  return readers;
}

std::int64_t multiply_count(const Graph& graph, const Node& node) {
  const Shape& in = graph.shape(node.inputs[0]);
  const std::int64_t outputs = element_count(graph.shape(node.outputs[0]));
  if (const auto* conv = std::get_if<op::Conv>(&node.op)) {
    return outputs * conv->window.height * conv->window.width * (in[1] / conv->groups);
  }
  if (const auto* deconv = std::get_if<op::Deconv>(&node.op)) {
    return element_count(in) * deconv->window.height * deconv->window.width *
           (deconv->filters / deconv->groups);
  }
  return std::holds_alternative<op::MatMul>(node.op) ? outputs * in.back() : 0;
}

Span slice_span(const op::Slice::Range& range, std::int64_t size) {
  const bool forwards = range.step > 0;
  const auto place = [&](std::int64_t at) {
    if (at < 0) at += size;
    return forwards ? std::clamp<std::int64_t>(at, 0, size) : std::clamp<std::int64_t>(at, -1, size - 1);
  };
  const std::int64_t first = place(range.start);
  const std::int64_t length = forwards ? place(range.end) - first : first - place(range.end);
  const std::int64_t step = std::clamp(range.step, -size - 1, size + 1);
  return {first, length > 0 ? (length - 1) / std::abs(step) + 1 : 0, step};
}

namespace {

double source_coordinate(op::Resize::Coordinates rule, double at, double scale, double in, double out) {
  using Rule = op::Resize::Coordinates;
  switch (rule) {
    case Rule::asymmetric: return at / scale;
    case Rule::half_pixel: return (at + 0.5) / scale - 0.5;
    case Rule::half_pixel_symmetric: return in / 2 * (1 - out / (in * scale)) + (at + 0.5) / scale - 0.5;
    case Rule::pytorch_half_pixel: return out > 1 ? (at + 0.5) / scale - 0.5 : 0;
    case Rule::tf_half_pixel: return (at + 0.5) / scale;
    case Rule::align_corners: return out > 1 ? at * (in - 1) / (out - 1) : 0;
  }
  return 0;
}

double sample(op::Resize::Sampling sampling, double at) {
  constexpr double kSlack = 1e-9;  // A ratio such as 1/3 must not push an exact coordinate over the edge.
  using Sampling = op::Resize::Sampling;
  switch (sampling) {
    case Sampling::floor: return std::floor(at + kSlack);
    case Sampling::ceil: return std::ceil(at - kSlack);
    case Sampling::round_prefer_floor: return std::ceil(at - 0.5 - kSlack);
    case Sampling::round_prefer_ceil: return std::floor(at + 0.5 + kSlack);
    case Sampling::linear: break;
  }
  return at;
}

}  // namespace

std::vector<float> resize_sources(const op::Resize& resize, int axis, std::int64_t in, std::int64_t out) {
  const auto from = static_cast<double>(in);
  const auto to = static_cast<double>(out);
  const bool sized = (axis == 2 ? resize.height : resize.width) != 0;
  const double scale = sized ? to / from : (axis == 2 ? resize.scale_y : resize.scale_x);
  std::vector<float> sources(out);
  for (std::int64_t i = 0; i < out; ++i) {
    const double at = source_coordinate(resize.coordinates, static_cast<double>(i), scale, from, to);
    sources[i] = static_cast<float>(std::clamp(sample(resize.sampling, at), 0., from - 1));
  }
  return sources;
}

}  // namespace saccade
