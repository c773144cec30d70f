// Independent random weights lose the picture within some dozens of layers: the activations die, explode, or
// stop depending on the input. So filters come in pairs, w and -w, and the next layer reads the difference of
// each pair. For ReLU, SiLU and their kin, f(x) - f(-x) is about x. The network is then nearly linear, its
// spread can be followed with one number for each tensor, and the activations themselves still look like
// trained ones.
#include "runtime/synthetic/random_weights.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/split_mix.h"
#include "saccade/error.h"

namespace saccade::synthetic {
namespace {

constexpr float kTargetSpread = 1.5F;  ///< Of a convolution's sums.
constexpr float kNoiseSpread = 42;     ///< Of `noise_image`'s pixels.

using Random = hal::SplitMix64;

/// EventFd-shaped, with a variance of 1.
float draw_normal(Random& random) {
  const std::uint64_t z = random.bits();
  const auto sum = static_cast<int>((z & 0xFFFF) + (z >> 16 & 0xFFFF) + (z >> 32 & 0xFFFF) + (z >> 48));
  return static_cast<float>(sum - 2 * 0xFFFF) * (1.7320508F / 0x10000);
}

/// What a tensor carries: in the difference of channels 2i and 2i + 1, or else in each channel.
struct Signal {
  float spread = 1;
  bool paired = false;
};

/// The spread of f(x) - f(-x), for a normal x.
float paired_spread(hal::Activation f, float spread) {
  float sum = 0, total = 0;
  for (int i = 0; i < 16; ++i) {
    const float z = (static_cast<float>(i) + 0.5F) / 4;
    const float difference = hal::activate(z * spread, f) - hal::activate(-z * spread, f);
    sum += std::exp(-z * z / 2) * difference * difference;
    total += std::exp(-z * z / 2);
  }
  return std::sqrt(sum / total);
}

void fill_filter(float* filter, std::size_t length, Signal input, bool depthwise, Random& random) {
  if (input.paired && !depthwise) {
    const float gain = kTargetSpread / (input.spread * std::sqrt(static_cast<float>(length) / 2));
    for (std::size_t i = 0; i < length; i += 2) filter[i + 1] = -(filter[i] = gain * draw_normal(random));
    return;
  }
  std::generate_n(filter, length, [&] { return draw_normal(random); });
  const float mean = std::accumulate(filter, filter + length, 0.F) / static_cast<float>(length);
  // A filter over pixels ignores their common level. A depthwise one must keep that level above ReLU's zero.
  if (!depthwise && length > 1) std::for_each(filter, filter + length, [&](float& w) { w -= mean; });
  const float norm = std::sqrt(std::inner_product(filter, filter + length, filter, 0.F));
  const float gain = (depthwise && mean < 0 ? -kTargetSpread : kTargetSpread) / (input.spread * norm);
  std::for_each(filter, filter + length, [&](float& w) { w *= gain; });
}

template <class Filters>
Signal randomise(Filters& conv, std::int64_t channels, Signal input, bool is_output, Random& random) {
  const std::int64_t group_channels = channels / conv.groups;
  const auto length = static_cast<std::size_t>(group_channels * conv.window.height * conv.window.width);
  const bool depthwise = group_channels == 1 && conv.groups > 1 && conv.groups == conv.filters;
  const bool paired = depthwise ? input.paired : !is_output && conv.filters / conv.groups % 2 == 0;
  input.paired = input.paired && (depthwise || group_channels % 2 == 0);
  // Both of a pair must be filtered alike by a depthwise layer, and gated alike.
  const bool twins = depthwise || conv.activation.kind == hal::Activation::logistic;
  std::vector<float> weights(length * conv.filters);
  for (int k = 0; k < conv.filters; ++k) {
    float* filter = &weights[k * length];
    if (paired && k % 2 == 1) {
      std::transform(filter - length, filter, filter, [&](float w) { return twins ? w : -w; });
    } else {
      fill_filter(filter, length, input, depthwise, random);
    }
  }
  conv.weights = share(std::move(weights));
  if (depthwise) {  // A bias keeps its sums mostly on the activation's straight part.
    std::fill(conv.bias.begin(), conv.bias.end(), paired ? kTargetSpread : 0);
    return {kTargetSpread, paired};
  }
  return {paired_spread(conv.activation, kTargetSpread) / (paired ? 1.F : 2.F), paired};
}

Signal pass_through(const Graph& graph, const Node& node, const std::vector<Signal>& signals) {
  Signal signal = signals[node.inputs[0]];
  if (std::holds_alternative<op::Concat>(node.op)) {
    float energy = 0;
    for (const ValueId part : node.inputs) {
      energy += std::pow(signals[part].spread, 2.F) * static_cast<float>(element_count(graph.shape(part)));
    }
    signal.spread = std::sqrt(energy / static_cast<float>(element_count(graph.shape(node.outputs[0]))));
  }
  if (const auto* reduce = std::get_if<op::Reduce>(&node.op);
      reduce != nullptr && reduce->kind == hal::Reduce::Kind::mean) {
    constexpr float kAlikeCells = 12;  // Neighbours are not independent.
    const auto cells = static_cast<float>(element_count(graph.shape(node.inputs[0]))) /
                       static_cast<float>(element_count(graph.shape(node.outputs[0])));
    signal.spread /= std::sqrt(std::max(cells / kAlikeCells, 1.F));
  }
  const auto* binary = std::get_if<op::Binary>(&node.op);
  if (binary == nullptr || graph.values[node.inputs[1]].constant) return signal;
  if (binary->kind == hal::Binary::Kind::add)
    signal.spread = std::hypot(signal.spread, signals[node.inputs[1]].spread);
  if (binary->kind == hal::Binary::Kind::multiply) signal.spread *= 0.53F;  // by a logistic gate
  if (signal.paired) signal.spread = paired_spread(binary->activation, signal.spread / 2);
  return signal;
}

std::int64_t missing_weights(const Graph& graph) {
  std::int64_t count = 0;
  for (const Node& node : graph.nodes) {
    const bool deconv = std::holds_alternative<op::Deconv>(node.op);
    if (!deconv && !std::holds_alternative<op::Conv>(node.op)) continue;
    const Shape& grid = graph.shape(deconv ? node.inputs[0] : node.outputs[0]);
    count += multiply_count(graph, node) / (grid[0] * grid[2] * grid[3]);
  }
  return count;
}

}  // namespace

std::vector<std::uint8_t> noise_image(int width, int height, std::uint32_t seed) {
  std::vector<std::uint8_t> pixels(std::size_t{3} * width * height);
  Random random(seed);
  for (const int blocks_across : {240, 80, 30}) {
    const int block = std::max(1, width / blocks_across);
    std::vector<std::uint8_t> row(std::size_t{3} * width);
    for (int y = 0; y < height; ++y) {
      for (std::size_t i = 0; y % block == 0 && i < row.size(); ++i) {
        row[i] = i / 3 % block == 0 ? static_cast<std::uint8_t>(random.bits() % 86) : row[i - 3];
      }
      std::uint8_t* out = &pixels[y * row.size()];
      for (std::size_t i = 0; i < row.size(); ++i) out[i] += row[i];
    }
  }
  return pixels;
}

void randomise_weights(Model& model, std::uint32_t seed) {
  Graph& graph = model.graph;
  if (missing_weights(graph) > kMaxElements) {
    throw InputError("it has more than " + std::to_string(kMaxElements) + " weights");
  }
  Random random(seed);
  std::vector<Signal> signals(graph.values.size());
  for (const ValueId input : graph.inputs)
    signals[input].spread = kNoiseSpread * std::abs(model.preprocessing.scale[0]);
  for (Node& node : graph.nodes) {
    const ValueId y = node.outputs[0];
    const bool is_output = model.head && std::count(graph.outputs.begin(), graph.outputs.end(), y) != 0;
    Signal input = signals[node.inputs[0]];
    if (auto* conv = std::get_if<op::Conv>(&node.op); conv != nullptr && !conv->weights) {
      if (conv->binary) input.spread = 2;  // Its sums see only the signs.
      signals[y] = randomise(*conv, graph.shape(node.inputs[0])[1], input, is_output, random);
      if (node.inputs.size() == 2)
        signals[y].spread = std::hypot(signals[y].spread, signals[node.inputs[1]].spread);
    } else if (auto* deconv = std::get_if<op::Deconv>(&node.op); deconv != nullptr && !deconv->weights) {
      signals[y] = randomise(*deconv, graph.shape(node.inputs[0])[1], input, is_output, random);
    } else {
      signals[y] = pass_through(graph, node, signals);
    }
  }
  model.has_weights = true;
}

}  // namespace saccade::synthetic
