#include "runtime/plan/conv.h"

#include <fmt/core.h>

#include <cmath>

#include "saccade/error.h"

namespace saccade::plan {
namespace {

template <class Convolution>
std::size_t weight_count(const Convolution& op, std::int64_t channels) {
  return channels / op.groups * op.window.height * op.window.width * op.filters;
}

/// `op`'s weights, or zeros where the model was loaded without any.
template <class Convolution>
Floats weights_of(const Convolution& op, std::int64_t channels) {
  return op.weights ? op.weights : share(std::vector<float>(weight_count(op, channels)));
}

void binarise(const std::vector<float>& weights, int filters, hal::Conv& conv) {
  const std::size_t taps = weights.size() / filters;
  std::vector<std::int8_t> codes(weights.size());
  for (std::size_t first = 0; first < weights.size(); first += taps) {
    double sum = 0;
    for (std::size_t i = first; i < first + taps; ++i) {
      codes[i] = weights[i] > 0 ? 1 : -1;
      sum += std::abs(weights[i]);
    }
    conv.multiplier.push_back(static_cast<float>(sum / static_cast<double>(taps)));
  }
  conv.codes = std::make_shared<const std::vector<std::int8_t>>(std::move(codes));
}

/// Takes the input's scales and zero points back out: its raw code is real / scale + zero point.
void dequantise(const op::Conv& op, const Quantisation& input, std::size_t channels, hal::Conv& conv) {
  const std::vector<std::int8_t>& codes = *op.int8->codes;
  const std::size_t taps = codes.size() / op.filters, group_channels = channels / op.groups;
  std::vector<float> weights(codes.size());
  conv.bias = op.int8->bias;
  for (std::size_t filter = 0; filter < conv.bias.size(); ++filter) {
    const std::size_t first_channel = filter / (op.filters / op.groups) * group_channels;
    const float multiplier = op.int8->multiplier[filter];
    std::int64_t offset = 0;
    for (std::size_t channel = 0; channel < group_channels; ++channel) {
      const float gain = multiplier / input.scale[(first_channel + channel) % input.scale.size()];
      const std::int8_t zero_point = input.zero_point[(first_channel + channel) % input.zero_point.size()];
      for (std::size_t i = filter * taps + channel; i < (filter + 1) * taps; i += group_channels) {
        weights[i] = static_cast<float>(codes[i]) * gain;
        offset += std::int64_t{codes[i]} * zero_point;
      }
    }
    conv.bias[filter] = static_cast<float>(conv.bias[filter] + static_cast<double>(offset) * multiplier);
  }
  conv.weights = share(std::move(weights));
}

}  // namespace

hal::Conv lower_conv(const Graph& graph, const Node& node, bool int8) {
  const auto& op = std::get<op::Conv>(node.op);
  const Value& input = graph.values[node.inputs[0]];
  hal::Conv conv;
  conv.window = op.window;
  conv.groups = op.groups;
  conv.activation = op.activation;
  conv.activate_last = op.activate_last;
  conv.bias = op.bias;
  if (op.binary) conv.arithmetic = hal::Conv::Arithmetic::binary;

  if (op.int8 && !op.binary && !input.quantisation)
    throw InputError(fmt::format("layer {} has INT8 weights, but its input has no scales", node.name));
  if (op.int8 && (int8 || op.binary)) {
    if (!op.binary) conv.arithmetic = hal::Conv::Arithmetic::int8;
    conv.codes = op.int8->codes;
    if (!conv.codes)
      conv.codes = std::make_shared<const std::vector<std::int8_t>>(weight_count(op, input.shape[1]), 1);
    conv.multiplier = op.int8->multiplier;
    conv.multiplier.resize(op.filters);
    conv.bias = op.int8->bias;
  } else if (op.binary) {
    binarise(*weights_of(op, input.shape[1]), op.filters, conv);
  } else if (op.int8 && op.int8->codes && !op.weights) {
    dequantise(op, *input.quantisation, input.shape[1], conv);
  } else {
    conv.weights = weights_of(op, input.shape[1]);
  }
  conv.bias.resize(op.filters);
  return conv;
}

hal::Deconv lower_deconv(const Graph& graph, const Node& node) {
  const auto& op = std::get<op::Deconv>(node.op);
  hal::Deconv deconv{
      {}, {}, op.window, op.groups, weights_of(op, graph.shape(node.inputs[0])[1]), op.bias, op.activation};
  deconv.bias.resize(op.filters);
  return deconv;
}

}  // namespace saccade::plan
