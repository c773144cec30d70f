#include <fmt/core.h>

#include <cmath>

#include "runtime/formats/caffe/layers.h"
#include "saccade/error.h"

namespace saccade::caffe {
namespace {

using hal::Activation;
using Binary = hal::Binary::Kind;
using Unary = hal::Unary::Kind;

template <Unary kKind>
ValueId function(const Layer& layer) {
  return layer.builder.unary(layer.name, kKind, layer.inputs[0]);
}

template <Activation::Kind kKind>
ValueId activation(const Layer& layer) {
  return layer.builder.activation(layer.name, layer.inputs[0], {kKind});
}

ValueId scalar(const Layer& layer, float value) {
  return layer.builder.constant(layer.name + "/constant", {}, {value});
}

ValueId scaled_and_shifted(const Layer& layer, const Message& param, float gain = 1) {
  return layer.builder.unary(layer.name + "/affine", Unary::affine, layer.inputs[0],
                             param.number("scale", 1) * gain, param.number("shift", 0) * gain);
}

/// A base of -1 stands for e.
float log_of_base(const Message& param) {
  const float base = param.number("base", -1);
  if (base != -1 && (base <= 0 || base == 1)) throw InputError("its base should be positive, and not 1");
  return base == -1 ? 1 : std::log(base);
}

ValueId relu(const Layer& layer) {
  const float slope = layer.param("relu_param").number("negative_slope", 0);
  return layer.builder.activation(layer.name, layer.inputs[0], {Activation::leaky, slope});
}

ValueId clip(const Layer& layer) {
  const Message& param = layer.param("clip_param");  // ReLU6 has none.
  return layer.builder.activation(layer.name, layer.inputs[0],
                                  {Activation::clip, param.number("min", 0), param.number("max", 6)});
}

ValueId elu(const Layer& layer) {
  return layer.builder.unary(layer.name, Unary::elu, layer.inputs[0],
                             layer.param("elu_param").number("alpha", 1), 1);
}

ValueId swish(const Layer& layer) {
  const float beta = layer.param("swish_param").number("beta", 1);
  ValueId gate = layer.builder.unary(layer.name + "/affine", Unary::affine, layer.inputs[0], beta);
  gate = layer.builder.activation(layer.name + "/gate", gate, {Activation::logistic});
  return layer.builder.binary(layer.name, Binary::multiply, layer.inputs[0], gate);
}

ValueId power(const Layer& layer) {
  const Message& param = layer.param("power_param");
  const float exponent = param.number("power", 1);
  const ValueId x = scaled_and_shifted(layer, param);
  return exponent == 1 ? x : layer.builder.binary(layer.name, Binary::power, x, scalar(layer, exponent));
}

ValueId exponential(const Layer& layer) {
  const Message& param = layer.param("exp_param");
  return layer.builder.unary(layer.name, Unary::exp, scaled_and_shifted(layer, param, log_of_base(param)));
}

ValueId logarithm(const Layer& layer) {
  const Message& param = layer.param("log_param");
  const ValueId natural =
      layer.builder.unary(layer.name + "/natural", Unary::log, scaled_and_shifted(layer, param));
  return layer.builder.unary(layer.name, Unary::affine, natural, 1 / log_of_base(param));
}

ValueId threshold(const Layer& layer) {
  const ValueId level = scalar(layer, layer.param("threshold_param").number("threshold", 0));
  return layer.builder.binary(layer.name, Binary::greater, layer.inputs[0], level);
}

/// Faster R-CNN's fork can leave the scaling until testing.
ValueId dropout(const Layer& layer) {
  const Message& param = layer.param("dropout_param");
  const float gain = param.flag("scale_train", true) ? 1 : 1 - param.number("dropout_ratio", 0.5F);
  return layer.builder.unary(layer.name, Unary::affine, layer.inputs[0], gain);
}

ValueId eltwise(const Layer& layer) {
  const Message& param = layer.param("eltwise_param");
  constexpr Binary kKinds[] = {Binary::multiply, Binary::add, Binary::max};
  const Binary kind = kKinds[param.choice("operation", {"PROD", "SUM", "MAX"}, 1)];
  const std::vector<float> gains = param.numbers("coeff");
  layer.second_input();
  if (!gains.empty() && gains.size() != layer.inputs.size())
    throw InputError("it needs a coeff for each bottom");
  ValueId result = kNoValue;
  for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
    const std::string part = fmt::format("{}/{}", layer.name, i);
    ValueId x = layer.inputs[i];
    if (kind == Binary::add && !gains.empty())
      x = layer.builder.unary(part + "/scaled", Unary::affine, x, gains[i]);
    result =
        i == 0 ? x : layer.builder.binary(i + 1 == layer.inputs.size() ? layer.name : part, kind, result, x);
  }
  return result;
}

/// SENet's a * x + y, with one a for each channel.
ValueId axpy(const Layer& layer) {
  if (layer.inputs.size() != 3) throw InputError("it needs three bottoms");
  const ValueId a =
      layer.builder.reshape(layer.name + "/gate", layer.inputs[0], {1, op::Reshape::kRest, 1, 1});
  const ValueId product = layer.builder.binary(layer.name + "/gated", Binary::multiply, layer.inputs[1], a);
  return layer.builder.binary(layer.name, Binary::add, product, layer.inputs[2]);
}

ValueId pooling(const Layer& layer) {
  const Message& param = layer.param("pooling_param");
  const bool max = param.choice("pool", {"MAX", "AVE"}, 0) == 0;
  if (param.flag("global_pooling", false)) {
    const op::Reduce reduce{max ? hal::Reduce::Kind::max : hal::Reduce::Kind::mean, {2, 3}};
    return layer.builder.add(layer.name, reduce, {layer.inputs[0]});
  }
  op::Pool pool{max ? hal::Pool::Kind::max : hal::Pool::Kind::average_padded, read_window(param)};
  const hal::Window& w = pool.window;
  const bool ceil = param.choice("round_mode", {"CEIL", "FLOOR"}, 0) == 0 && param.flag("ceil_mode", true);
  pool.border = {w.pad_top, w.pad_left, ceil ? op::Border::Rule::ceil : op::Border::Rule::floor};
  if (ceil && w.pad_top == 0 && w.pad_left == 0 && (w.stride_y > w.height || w.stride_x > w.width)) {
    // Unpadded, Caffe keeps a window that lies wholly outside.
    pool.border = {w.stride_y - 1, w.stride_x - 1};
    if (!max) pool.kind = hal::Pool::Kind::average;
  }
  return layer.builder.add(layer.name, pool, {layer.inputs[0]});
}

ValueId local_response_norm(const Layer& layer) {
  const Message& param = layer.param("lrn_param");
  GraphBuilder& builder = layer.builder;
  const ValueId x = layer.inputs[0];
  const op::LocalResponseNorm norm{param.integer("local_size", 5), param.number("alpha", 1),
                                   param.number("beta", 0.75F), param.number("k", 1)};
  if (norm.size % 2 != 1) throw InputError("its local_size should be odd");
  if (param.choice("norm_region", {"ACROSS_CHANNELS", "WITHIN_CHANNEL"}, 0) == 0)
    return builder.add(layer.name, norm, {x});
  const int r = norm.size / 2;
  ValueId y = builder.binary(layer.name + "/squares", Binary::multiply, x, x);
  y = builder.add(layer.name + "/mean",
                  op::Pool{hal::Pool::Kind::average_padded, {norm.size, norm.size, 1, 1, r, r}, {r, r}}, {y});
  y = builder.unary(layer.name + "/affine", Unary::affine, y, norm.alpha, 1);
  y = builder.binary(layer.name + "/power", Binary::power, y, scalar(layer, -norm.beta));
  return builder.binary(layer.name, Binary::multiply, x, y);
}

ValueId softmax(const Layer& layer) {
  const op::Softmax softmax{layer.axis(layer.param("softmax_param").integer("axis", 1))};
  return layer.builder.add(layer.name, softmax, {layer.inputs[0]});
}

ValueId arg_max(const Layer& layer) {
  const Message& param = layer.param("argmax_param");
  GraphBuilder& builder = layer.builder;
  const int k = param.integer("top_k", 1);
  const bool with_values = param.flag("out_max_val", false);
  if (param.has("axis")) {
    const ValueId values =
        builder.add(layer.name, op::TopK{layer.axis(param.integer("axis", 0)), k}, {layer.inputs[0]});
    return with_values ? values : values + 1;
  }
  Shape flat(std::max<std::size_t>(layer.shape().size(), 3), 1);
  flat[2] = op::Reshape::kRest;
  const ValueId values =
      builder.add(layer.name, op::TopK{2, k}, {builder.reshape(layer.name + "/flat", layer.inputs[0], flat)});
  return with_values ? builder.add(layer.name + "/both", op::Concat{1}, {values + 1, values}) : values + 1;
}

/// The nearest-neighbour layer of the forks that run converted YOLO models.
ValueId upsample(const Layer& layer) {
  op::Resize resize;
  resize.scale_y = resize.scale_x = layer.param("upsample_param").number("scale", 2);
  return layer.builder.add(layer.name, resize, {layer.inputs[0]});
}

}  // namespace

Translators arithmetic_layers() {
  return {{"ReLU", relu},
          {"ReLU6", clip},
          {"Clip", clip},
          {"ELU", elu},
          {"Sigmoid", activation<Activation::logistic>},
          {"Mish", activation<Activation::mish>},
          {"Swish", swish},
          {"TanH", function<Unary::tanh>},
          {"AbsVal", function<Unary::abs>},
          {"BNLL", function<Unary::softplus>},
          {"Power", power},
          {"Exp", exponential},
          {"Log", logarithm},
          {"Threshold", threshold},
          {"Dropout", dropout},
          {"Eltwise", eltwise},
          {"Axpy", axpy},
          {"Pooling", pooling},
          {"LRN", local_response_norm},
          {"Softmax", softmax},
          {"ArgMax", arg_max},
          {"Upsample", upsample}};
}

}  // namespace saccade::caffe
