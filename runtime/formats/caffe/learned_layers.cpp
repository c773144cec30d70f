#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/formats/caffe/layers.h"
#include "runtime/formats/common/model_files.h"

namespace saccade::caffe {
namespace {

using Binary = hal::Binary::Kind;
using Unary = hal::Unary::Kind;

int positive(const Message& param, const char* field, int otherwise) {
  const int value = param.integer(field, otherwise);
  if (value < 1 || value > formats::kMaxChannels)
    throw InputError(fmt::format("its {} should be 1 to {}", field, formats::kMaxChannels));
  return value;
}

/// Empty when there is no file and the weights are to be learned.
std::vector<float> read_weights(const Layer& layer, const Message& param, const Shape& shape) {
  const int count = param.flag("bias_term", true) ? 2 : 1;
  const Message& filler = param["weight_filler"];
  const std::string type = filler.text("type", "constant");
  const bool fixed = type == "bilinear" || (type == "constant" && filler.number("value", 0) != 0);
  return fixed ? layer.parameters.filled(layer.name, 0, count, shape, filler, 0)
               : layer.parameters.learned(layer.name, 0, count, shape);
}

std::vector<float> read_bias(const Layer& layer, const Message& param, int filters) {
  if (!param.flag("bias_term", true)) return std::vector<float>(filters);
  return layer.parameters.filled(layer.name, 1, 2, {filters}, param["bias_filler"], 0);
}

ValueId convolution(const Layer& layer) {
  const Message& param = layer.param("convolution_param");
  op::Conv conv;
  conv.filters = positive(param, "num_output", 0);
  const std::int64_t inputs = layer.image()[1];
  conv.groups = layer.spec.type == "Convolution" ? positive(param, "group", 1) : static_cast<int>(inputs);
  conv.window = read_window(param);
  conv.border = {conv.window.pad_top, conv.window.pad_left};
  const Shape shape{conv.filters, inputs / conv.groups, conv.window.height, conv.window.width};
  const std::vector<float> weights = read_weights(layer, param, shape);
  if (!weights.empty()) conv.weights = channels_last(weights.data(), shape[0], shape[1], shape[2] * shape[3]);
  conv.bias = read_bias(layer, param, conv.filters);
  return layer.builder.add(layer.name, std::move(conv), {layer.inputs[0]});
}

ValueId deconvolution(const Layer& layer) {
  const Message& param = layer.param("convolution_param");
  op::Deconv deconv;
  deconv.filters = positive(param, "num_output", 0);
  deconv.groups = positive(param, "group", 1);
  deconv.window = read_window(param);
  deconv.pad_bottom = deconv.window.pad_top;
  deconv.pad_right = deconv.window.pad_left;
  const Shape shape{layer.image()[1], deconv.filters / deconv.groups, deconv.window.height,
                    deconv.window.width};
  const std::vector<float> weights = read_weights(layer, param, shape);
  if (!weights.empty()) {  // In each group, [input][output][tap] becomes [output][tap][input].
    deconv.weights = channels_last(weights.data(), deconv.groups, shape[0] / deconv.groups,
                                   shape[1] * shape[2] * shape[3]);
  }
  deconv.bias = read_bias(layer, param, deconv.filters);
  return layer.builder.add(layer.name, std::move(deconv), {layer.inputs[0]});
}

ValueId inner_product(const Layer& layer) {
  const Message& param = layer.param("inner_product_param");
  GraphBuilder& builder = layer.builder;
  Shape dims = layer.shape();
  const std::int64_t total = element_count(dims);
  dims.resize(layer.axis(param.integer("axis", 1)));
  const std::int64_t rows = element_count(dims);
  const std::int64_t length = total / rows;
  op::Conv conv;
  conv.filters = positive(param, "num_output", 0);
  dims.push_back(conv.filters);
  const bool transposed = param.flag("transpose", false);
  std::vector<float> weights =
      read_weights(layer, param, transposed ? Shape{length, conv.filters} : Shape{conv.filters, length});
  if (!weights.empty()) {
    conv.weights =
        transposed ? channels_last(weights.data(), 1, length, conv.filters) : share(std::move(weights));
  }
  conv.bias = read_bias(layer, param, conv.filters);

  const auto swap_rows = [&](const char* part, ValueId x) {
    return builder.add(layer.name + part, op::Transpose{{0, 2, 1, 3}}, {x});
  };
  ValueId x = builder.reshape(layer.name + "/flat", layer.inputs[0],
                              rows == 1 ? Shape{1, length, 1, 1} : Shape{1, rows, length, 1});
  x = builder.add(layer.name, std::move(conv), {rows == 1 ? x : swap_rows("/columns", x)});
  return builder.reshape(layer.name + "/shaped", rows == 1 ? x : swap_rows("/rows", x), dims);
}

/// Three blobs: mean, variance and a factor of both. NVIDIA's and TI's forks ignore the factor, and may add a
/// scale and a shift after the three, or in older files before them.
ValueId batch_norm(const Layer& layer) {
  const Message& param = layer.param("batch_norm_param");
  const std::int64_t channels = layer.shape()[layer.axis(1)];
  if (channels > formats::kMaxChannels)
    throw InputError(
        fmt::format("its {} channels are over the limit of {}", channels, formats::kMaxChannels));
  const std::vector<Blob>* stored = layer.parameters.stored(layer.name);
  const int count = stored != nullptr && stored->size() == 5 ? 5 : 3;
  const bool scale_first = count == 5 && (*stored)[4].numbers.size() == 1 && (*stored)[2].numbers.size() != 1;
  const auto blob = [&](int index, float otherwise) {
    std::vector<float> numbers;
    if (index < count)
      numbers =
          layer.parameters.learned(layer.name, scale_first ? (index + 2) % 5 : index, count, {channels});
    numbers.resize(channels, otherwise);
    return numbers;
  };
  const std::vector<float> mean = blob(0, 0);
  const std::vector<float> variance = blob(1, 1);
  std::vector<float> scale = blob(3, 1);
  std::vector<float> shift = blob(4, 0);
  double epsilon = param.number("eps", 1e-5F);
  double weight = 1;
  if (stored != nullptr && (count == 5 || stored->front().raw)) {
    epsilon = std::max(epsilon, 1e-5);
  } else if (stored != nullptr) {
    const float factor = layer.parameters.learned(layer.name, 2, 3, {1})[0];
    weight = factor == 0 ? 0 : 1. / factor;
  }
  for (std::int64_t c = 0; c < channels; ++c) {
    if (variance[c] * weight + epsilon <= 0) throw InputError("its weights hold a negative variance");
    const double gain = scale[c] / std::sqrt(variance[c] * weight + epsilon);
    shift[c] = static_cast<float>(shift[c] - mean[c] * weight * gain);
    scale[c] = static_cast<float>(gain);
  }
  return layer.builder.scale_channels(layer.name, layer.inputs[0], std::move(scale), std::move(shift));
}

/// The second operand of Scale or Bias, which lines up with some of the first's axes.
class Operand {
 public:
  Operand(const Layer& layer, const Message& param) : layer_(layer), broadcast_(layer.shape().size(), 1) {
    const Shape x = layer.shape();
    const bool given = layer.inputs.size() > 1;
    const int rank =
        given ? static_cast<int>(layer.builder.shape(layer.inputs[1]).size()) : param.integer("num_axes", 1);
    first_ = rank == 0 ? 0 : layer.axis(param.integer("axis", 1));
    end_ = rank == -1 ? static_cast<int>(x.size()) : first_ + rank;
    if (end_ < first_ || end_ > static_cast<int>(x.size())) throw InputError("its operand has too many axes");
    shape_ = given ? layer.builder.shape(layer.inputs[1]) : Shape(x.begin() + first_, x.begin() + end_);
    std::copy(shape_.begin(), shape_.end(), broadcast_.begin() + first_);
  }

  ValueId given() const {
    if (shape_.size() == broadcast_.size()) return layer_.inputs[1];
    return layer_.builder.reshape(layer_.name + "/operand", layer_.inputs[1], broadcast_);
  }

  ValueId learned(int index, int count, const Message& filler, float otherwise) const {
    return layer_.builder.constant(
        fmt::format("{}/blob{}", layer_.name, index), broadcast_,
        layer_.parameters.filled(layer_.name, index, count, shape_, filler, otherwise));
  }

 private:
  const Layer& layer_;
  Shape shape_, broadcast_;
  int first_ = 0, end_ = 0;
};

ValueId scale(const Layer& layer) {
  const Message& param = layer.param("scale_param");
  const Operand operand(layer, param);
  const bool given = layer.inputs.size() > 1;
  const bool biased = param.flag("bias_term", false);
  const int count = (given ? 0 : 1) + (biased ? 1 : 0);
  const ValueId y =
      layer.builder.binary(biased ? layer.name + "/scaled" : layer.name, Binary::multiply, layer.inputs[0],
                           given ? operand.given() : operand.learned(0, count, param["filler"], 1));
  if (!biased) return y;
  return layer.builder.binary(layer.name, Binary::add, y,
                              operand.learned(count - 1, count, param["bias_filler"], 0));
}

ValueId bias(const Layer& layer) {
  const Message& param = layer.param("bias_param");
  const Operand operand(layer, param);
  return layer.builder.binary(
      layer.name, Binary::add, layer.inputs[0],
      layer.inputs.size() > 1 ? operand.given() : operand.learned(0, 1, param["filler"], 0));
}

/// One number, or one for each channel, shaped to broadcast.
ValueId channel_weights(const Layer& layer, bool shared, const Message& filler, float otherwise) {
  Shape shape(layer.shape().size(), 1);
  const int axis = layer.axis(1);
  shape[axis] = shared ? 1 : layer.shape()[axis];
  return layer.builder.constant(layer.name + "/blob0", shape,
                                layer.parameters.filled(layer.name, 0, 1, shape, filler, otherwise));
}

ValueId prelu(const Layer& layer) {
  const Message& param = layer.param("prelu_param");
  const ValueId slopes = channel_weights(layer, param.flag("channel_shared", false), param["filler"], 0.25F);
  return layer.builder.binary(layer.name, Binary::prelu, layer.inputs[0], slopes);
}

ValueId normalize(const Layer& layer) {
  const Message& param = layer.param("norm_param");
  GraphBuilder& builder = layer.builder;
  op::Reduce squares{hal::Reduce::Kind::sum_of_squares, {1}};
  for (int axis = 2; param.flag("across_spatial", true) && axis < static_cast<int>(layer.shape().size());
       ++axis) {
    squares.axes.push_back(axis);
  }
  ValueId norm = builder.add(layer.name + "/squares", squares, {layer.inputs[0]});
  norm = builder.unary(layer.name + "/eps", Unary::affine, norm, 1, param.number("eps", 1e-10F));
  norm = builder.unary(layer.name + "/norm", Unary::sqrt, norm);
  const ValueId unit = builder.binary(layer.name + "/unit", Binary::divide, layer.inputs[0], norm);
  return builder.binary(layer.name, Binary::multiply, unit,
                        channel_weights(layer, param.flag("channel_shared", true), param["scale_filler"], 1));
}

}  // namespace

hal::Window read_window(const Message& param) {
  const auto read = [&](const std::string& both, const std::string& stem, int otherwise, int& y, int& x) {
    const std::vector<int> values = param.integers(both);
    if (values.size() > 2) throw InputError("its window has more than two axes");
    y = param.integer(stem + "_h", values.empty() ? otherwise : values.front());
    x = param.integer(stem + "_w", values.empty() ? otherwise : values.back());
  };
  hal::Window w;
  read("kernel_size", "kernel", 0, w.height, w.width);
  read("stride", "stride", 1, w.stride_y, w.stride_x);
  read("pad", "pad", 0, w.pad_top, w.pad_left);
  read("dilation", "dilation", 1, w.dilation_y, w.dilation_x);
  return w;
}

Translators learned_layers() {
  return {{"Convolution", convolution},
          {"ConvolutionDepthwise", convolution},
          {"DepthwiseConvolution", convolution},
          {"Deconvolution", deconvolution},
          {"InnerProduct", inner_product},
          {"BatchNorm", batch_norm},
          {"Scale", scale},
          {"Bias", bias},
          {"PReLU", prelu},
          {"Normalize", normalize}};
}

}  // namespace saccade::caffe
