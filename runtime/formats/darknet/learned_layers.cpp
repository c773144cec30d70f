#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cmath>

#include "runtime/formats/darknet/layers.h"
#include "saccade/error.h"

namespace saccade::darknet {
namespace {

using Binary = hal::Binary::Kind;
using Unary = hal::Unary::Kind;

constexpr double kNormEpsilon = 1e-5;

/// Empty when the layer has no weights in the file, or there is no file.
std::vector<float> take(const Layer& layer, std::int64_t count) {
  if (!layer.section.flag("dontload")) return layer.weights.take(count);
  if (!layer.weights.present()) return {};
  throw InputError("dontload=1 would leave its weights random");
}

/// Reads gamma, mean and variance. Returns the scale that they amount to, and moves `bias` to match.
std::vector<float> take_norm(const Layer& layer, std::vector<float>& bias) {
  if (layer.section.flag("dontloadscales")) return {};
  const auto count = static_cast<std::int64_t>(bias.size());
  std::vector<float> scale = take(layer, count);
  const std::vector<float> mean = take(layer, count);
  const std::vector<float> variance = take(layer, count);
  for (std::size_t i = 0; i < scale.size(); ++i) {
    if (variance[i] + kNormEpsilon <= 0) throw InputError("its weights hold a negative variance");
    const double factor = scale[i] / std::sqrt(variance[i] + kNormEpsilon);
    bias[i] = static_cast<float>(bias[i] - mean[i] * factor);
    scale[i] = static_cast<float>(factor);
  }
  return scale;
}

std::vector<float> take_bias(const Layer& layer, std::int64_t count) {
  std::vector<float> bias = take(layer, count);
  bias.resize(count);
  return bias;
}

void scale_rows(std::vector<float>& matrix, const std::vector<float>& scale) {
  for (std::size_t row = 0; row < scale.size(); ++row) {
    const std::size_t length = matrix.size() / scale.size();
    for (std::size_t i = row * length; i < (row + 1) * length; ++i) matrix[i] *= scale[row];
  }
}

/// From [column][row] to [row][column].
void transpose(std::vector<float>& matrix, std::int64_t rows) {
  if (!matrix.empty())
    matrix = *channels_last(matrix.data(), 1, static_cast<std::int64_t>(matrix.size()) / rows, rows);
}

void take_filters(const Layer& layer, op::Conv& conv) {
  const Section& section = layer.section;
  const std::int64_t channels = layer.builder.shape(layer.input)[1] / conv.groups;
  const std::int64_t taps = std::int64_t{conv.window.height} * conv.window.width;
  conv.bias = take_bias(layer, conv.filters);
  const bool normalised = section.flag("batch_normalize") || section.flag("cbn");
  const std::vector<float> scale = normalised ? take_norm(layer, conv.bias) : std::vector<float>();
  std::vector<float> weights = take(layer, element_count({conv.filters, channels, taps}));
  if (weights.empty()) return;
  if (section.flag("flipped")) transpose(weights, conv.filters);
  scale_rows(weights, scale);
  conv.weights = channels_last(weights.data(), conv.filters, channels, taps);
}

void share_filters(const Layer& layer, op::Conv& conv) {
  const int index = references(layer.section, "share_index", static_cast<int>(layer.earlier.size()))[0];
  const std::string name = fmt::format("conv_{}", index);
  const std::vector<Node>& nodes = layer.builder.graph().nodes;
  const auto owner =
      std::find_if(nodes.begin(), nodes.end(), [&](const Node& node) { return node.name == name; });
  if (owner == nodes.end() || !std::holds_alternative<op::Conv>(owner->op))
    throw InputError(fmt::format("share_index={} is not a convolution", index));
  conv.weights = std::get<op::Conv>(owner->op).weights;
  conv.bias = std::get<op::Conv>(owner->op).bias;
}

ValueId convolution(const Layer& layer) {
  const Section& section = layer.section;
  op::Conv conv;
  conv.filters = section.channels("filters", 1);
  conv.binary = section.flag("xnor");
  conv.groups = conv.binary ? 1 : section.count("groups", 1);
  const int size = section.count("size", 1);
  const int dilation = size == 1 ? 1 : section.count("dilation", 1);
  const std::int64_t padding = section.flag("pad") ? size / 2 : section.count("padding", 0, 0);
  const auto narrowed = [](std::int64_t pad) {
    return static_cast<int>(std::clamp<std::int64_t>(pad, -1, INT_MAX));
  };
  const int pad = narrowed(padding * dilation);
  conv.window = {size, size, 1, 1, pad, pad, dilation, dilation};
  read_own_strides(section, conv.window);
  // Darknet sizes the output as if there were no dilation, which only the trailing pad can express.
  conv.border.pad_bottom = conv.border.pad_right =
      narrowed(2 * padding + std::int64_t{size - 1} * (dilation - 1) - pad);
  (section.has("share_index") ? share_filters : take_filters)(layer, conv);

  const bool linear = conv.binary && layer.binary_output;
  const ValueId y = layer.builder.add(layer.name, std::move(conv), {layer.input});
  return blurred(layer, linear ? y : activated(layer, y, "logistic"));
}

ValueId connected(const Layer& layer) {
  const std::int64_t inputs = element_count(layer.builder.shape(layer.input));
  op::Conv conv;
  conv.filters = layer.section.channels("output", 1);
  conv.bias = take_bias(layer, conv.filters);
  std::vector<float> weights = take(layer, inputs * conv.filters);
  if (layer.weights.transposed()) transpose(weights, conv.filters);
  if (layer.section.flag("batch_normalize")) scale_rows(weights, take_norm(layer, conv.bias));
  if (!weights.empty()) conv.weights = share(std::move(weights));
  const ValueId x = layer.builder.reshape(layer.name + "/flat", layer.input, {1, inputs, 1, 1});
  return activated(layer, layer.builder.add(layer.name, std::move(conv), {x}), "logistic");
}

ValueId batch_norm(const Layer& layer) {
  std::vector<float> bias = take_bias(layer, layer.builder.shape(layer.input)[1]);
  std::vector<float> scale = take_norm(layer, bias);
  return layer.builder.scale_channels(layer.name, layer.input, std::move(scale), std::move(bias));
}

/// Brings a shortcut's source to the shape of the sum, with zeros where it has nothing to add.
ValueId conform(GraphBuilder& builder, const std::string& name, ValueId x, const Shape& to) {
  const Shape from = builder.shape(x);
  if (from[1] > to[1]) x = builder.slice(name + "/channels", x, 1, 0, to[1]);
  const std::int64_t channels = std::min(from[1], to[1]);
  if (from[3] > to[3]) {
    const std::int64_t step = from[3] / to[3];
    const op::Slice every{{{2, 0, op::Slice::kEnd, step}, {3, 0, op::Slice::kEnd, step}}};
    x = builder.add(name + "/sampled", every, {x});
  } else if (from[3] < to[3]) {
    const auto step = static_cast<int>(to[3] / from[3]);
    const auto count = static_cast<int>(channels);
    const op::Deconv spread{count,
                            count,
                            {1, 1, step, step},
                            1 - step,
                            1 - step,
                            share(std::vector<float>(count, 1.F)),
                            std::vector<float>(count)};
    x = builder.add(name + "/spread", spread, {x});
  }
  if (channels < to[1])
    x = builder.add(name + "/padded", op::Pad{{0, 0, 0, 0}, {0, to[1] - channels, 0, 0}}, {x});
  if (builder.shape(x) != to)
    throw InputError(fmt::format("it cannot add {} to {}", to_string(from), to_string(to)));
  return x;
}

/// Normalises [term][column] down each column.
void normalise(std::vector<float>& weights, std::size_t columns, const std::string& rule) {
  for (std::size_t column = 0; rule != "none" && column < columns; ++column) {
    float largest = weights[column];
    for (std::size_t i = column; i < weights.size(); i += columns) largest = std::max(largest, weights[i]);
    float sum = 1e-4F;
    for (std::size_t i = column; i < weights.size(); i += columns) {
      weights[i] = rule == "softmax" ? std::exp(weights[i] - largest) : std::max(weights[i], 1e-3F);
      sum += weights[i];
    }
    for (std::size_t i = column; i < weights.size(); i += columns) weights[i] /= sum;
  }
}

void weigh(const Layer& layer, std::vector<ValueId>& terms) {
  const std::string type = layer.section.text("weights_type", "none");
  if (type == "none") return;
  const std::int64_t columns = type == "per_channel" ? layer.builder.shape(layer.input)[1] : 1;
  std::vector<float> weights = take(layer, static_cast<std::int64_t>(terms.size()) * columns);
  weights.resize(terms.size() * columns, 1.F);
  normalise(weights, columns, layer.section.text("weights_normalization", "none"));
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const std::string name = fmt::format("{}/weighted{}", layer.name, i);
    const float* first = &weights[i * columns];
    terms[i] = columns == 1 ? layer.builder.unary(name, Unary::affine, terms[i], *first)
                            : layer.builder.scale_channels(name, terms[i], {first, first + columns}, {});
  }
}

ValueId shortcut(const Layer& layer) {
  std::vector<ValueId> terms{layer.input};
  for (const ValueId source : sources(layer, "from")) {
    terms.push_back(conform(layer.builder, fmt::format("{}/{}", layer.name, terms.size()), source,
                            layer.builder.shape(layer.input)));
  }
  weigh(layer, terms);
  ValueId sum = terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) {
    const std::string name = i + 1 == terms.size() ? layer.name : fmt::format("{}/sum{}", layer.name, i);
    sum = layer.builder.binary(name, Binary::add, sum, terms[i]);
  }
  return activated(layer, sum, "linear");
}

}  // namespace

Translators learned_layers() {
  return {{"conv", convolution}, {"connected", connected}, {"batchnorm", batch_norm}, {"shortcut", shortcut}};
}

}  // namespace saccade::darknet
