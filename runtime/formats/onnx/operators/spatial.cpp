// Convolution, pooling and resizing.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/formats/onnx/translate/operator.h"
#include "saccade/error.h"

namespace saccade::onnx {
namespace {

/// Far enough that shape inference refuses it.
int narrow(std::int64_t number) {
  return static_cast<int>(std::clamp<std::int64_t>(number, -(1 << 24), 1 << 24));
}

const Shape& image_shape(const Call& c) {
  if (c[0].rank() != 4) throw NotSupported{"over other than two dimensions"};
  if (c[0].size() == 0) throw InputError("its input is empty");
  return c[0].shape;
}

/// A graph holds one image at a time, so the images of a batch that is inside a sample go one by one.
Tensor each_image(const Call& c, const Op& op) {
  std::vector<Tensor> results;
  if (image_shape(c)[0] > static_cast<std::int64_t>(kMaxNodes)) throw NotSupported{"over so many images"};
  for (std::int64_t i = 0; i < image_shape(c)[0]; ++i)
    results.push_back(c.emit.apply(op, {c.emit.slice(c[0], 0, i, i + 1)}));
  return c.emit.concat(results, 0);
}

std::vector<int> list_of(const Call& c, const char* key, const Shape& fallback) {
  Shape numbers = c.layer.integers(key);
  if (numbers.empty()) numbers = fallback;
  if (numbers.size() != fallback.size())
    throw InputError(fmt::format("its {} should have {} numbers", key, fallback.size()));
  std::vector<int> result;
  for (const std::int64_t number : numbers) result.push_back(narrow(number));
  return result;
}

std::pair<hal::Window, op::Border> window_of(const Call& c, int height, int width) {
  using Rule = op::Border::Rule;
  const Rule stated = c.layer.integer("ceil_mode", 0) != 0 ? Rule::ceil : Rule::floor;
  const auto rule = c.choose<Rule>("auto_pad", "NOTSET",
                                   {{"", stated},
                                    {"NOTSET", stated},
                                    {"VALID", stated},
                                    {"SAME_UPPER", Rule::same_upper},
                                    {"SAME_LOWER", Rule::same_lower}});
  if (list_of(c, "kernel_shape", {height, width}) != std::vector<int>{height, width})
    throw InputError(fmt::format("its kernel_shape is not that of its weights, {}x{}", height, width));
  const auto strides = list_of(c, "strides", {1, 1}), dilations = list_of(c, "dilations", {1, 1});
  const bool unpadded = c.layer.text("auto_pad", "") == "VALID";
  const auto pads = unpadded ? std::vector<int>(4) : list_of(c, "pads", {0, 0, 0, 0});
  const op::Border border{pads[2], pads[3], rule};
  return {{height, width, strides[0], strides[1], pads[0], pads[1], dilations[0], dilations[1]}, border};
}

const Tensor& weights_of(const Call& c) {
  image_shape(c);
  const Tensor& weights = c.known(1);
  if (weights.rank() != 4 || weights.size() == 0)
    throw InputError(fmt::format("its weights are {}", to_string(weights.shape)));
  if (!std::all_of(weights.numbers->begin(), weights.numbers->end(),
                   [](float x) { return std::isfinite(x); }))
    throw InputError("its weights are not all finite");
  return weights;
}

std::vector<float> bias_of(const Call& c, int filters) {
  return c.has(2) ? *c.known(2).numbers : std::vector<float>(filters);
}

Outputs conv(const Call& c) {
  const Tensor& weights = weights_of(c);
  const Shape& w = weights.shape;
  op::Conv conv;
  conv.filters = narrow(w[0]);
  conv.groups = narrow(c.layer.integer("group", 1));
  std::tie(conv.window, conv.border) = window_of(c, narrow(w[2]), narrow(w[3]));
  c.emit.reserve(w);
  conv.weights = channels_last(weights.numbers->data(), w[0], w[1], w[2] * w[3]);
  conv.bias = bias_of(c, conv.filters);
  return {each_image(c, conv)};
}

Outputs conv_transpose(const Call& c) {
  const Shape& w = weights_of(c).shape;
  const std::int64_t groups = c.layer.integer("group", 1);
  if (groups < 1 || w[0] % groups != 0)
    throw InputError(fmt::format("{} groups do not divide {} channels", groups, w[0]));
  op::Deconv deconv;
  deconv.filters = narrow(groups * w[1]);
  deconv.groups = narrow(groups);
  const Tensor grouped = c.emit.reshape(c[1], {groups, w[0] / groups, w[1], w[2] * w[3]});
  deconv.weights = c.emit.transpose(grouped, {0, 2, 3, 1}).numbers;
  deconv.bias = bias_of(c, deconv.filters);

  op::Border border;
  std::tie(deconv.window, border) = window_of(c, narrow(w[2]), narrow(w[3]));
  hal::Window& window = deconv.window;
  const std::vector<int> extra = list_of(c, "output_padding", {0, 0});
  const Shape wanted = c.layer.integers("output_shape");
  if (wanted.size() == 1) throw InputError("its output_shape should have 2 numbers");
  const auto settle = [&](int axis, std::int64_t size, std::int64_t stride, int dilation, int& before,
                          int after) {
    if (!wanted.empty() || border.rule != op::Border::Rule::floor) {
      const std::int64_t in = c[0].shape[2 + axis];
      const std::int64_t out = wanted.empty() ? in * stride : wanted[wanted.size() - 2 + axis];
      const int total = narrow(stride * (in - 1) + extra[axis] + (size - 1) * dilation + 1 - out);
      before = total <= 0 ? 0 : border.rule == op::Border::Rule::same_upper ? total / 2 : total - total / 2;
      after = total - before;
    }
    return after - extra[axis];
  };
  deconv.pad_bottom =
      settle(0, window.height, window.stride_y, window.dilation_y, window.pad_top, border.pad_bottom);
  deconv.pad_right =
      settle(1, window.width, window.stride_x, window.dilation_x, window.pad_left, border.pad_right);
  return {each_image(c, deconv)};
}

Tensor pool(const Call& c, hal::Pool::Kind kind) {
  image_shape(c);
  const std::vector<int> size = list_of(c, "kernel_shape", {0, 0});
  const auto [window, border] = window_of(c, size[0], size[1]);
  return each_image(c, op::Pool{kind, window, border});
}

Outputs max_pool(const Call& c) { return {pool(c, hal::Pool::Kind::max)}; }

Outputs average_pool(const Call& c) {
  return {pool(c, c.layer.integer("count_include_pad", 0) != 0 ? hal::Pool::Kind::average_padded
                                                               : hal::Pool::Kind::average)};
}

template <ReduceKind kKind>
Outputs global_pool(const Call& c) {
  return {c.emit.reduce(kKind, c[0], axes_between(2, c[0].rank()))};
}

Outputs local_response_norm(const Call& c) {
  const Layer& layer = c.layer;
  return {each_image(c, op::LocalResponseNorm{narrow(layer.integer("size", 0)), layer.real("alpha", 1e-4F),
                                              layer.real("beta", 0.75F), layer.real("bias", 1)})};
}

/// Upsample, and Resize before opset 11, have neither attribute and round down from the corner.
op::Resize resize_rule(const Call& c, bool old) {
  using Sampling = op::Resize::Sampling;
  using Coordinates = op::Resize::Coordinates;
  if (c.layer.integer("antialias", 0) != 0) throw NotSupported{"with antialias"};
  op::Resize resize;
  const bool linear =
      c.choose<bool>("mode", "nearest", {{"nearest", false}, {"linear", true}, {"bilinear", true}});
  resize.sampling = linear ? Sampling::linear
                           : c.choose<Sampling>("nearest_mode", old ? "floor" : "round_prefer_floor",
                                                {{"floor", Sampling::floor},
                                                 {"ceil", Sampling::ceil},
                                                 {"round_prefer_floor", Sampling::round_prefer_floor},
                                                 {"round_prefer_ceil", Sampling::round_prefer_ceil}});
  resize.coordinates =
      c.choose<Coordinates>("coordinate_transformation_mode", old ? "asymmetric" : "half_pixel",
                            {{"asymmetric", Coordinates::asymmetric},
                             {"half_pixel", Coordinates::half_pixel},
                             {"half_pixel_symmetric", Coordinates::half_pixel_symmetric},
                             {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
                             {"tf_half_pixel_for_nn", Coordinates::tf_half_pixel},
                             {"align_corners", Coordinates::align_corners}});
  return resize;
}

/// `target` has a scale or a size for each axis.
void set_sizes(const Call& c, const std::vector<int>& axes, const std::vector<float>& target,
               op::Resize& resize) {
  const Shape& in = c[0].shape;
  resize.height = to_integer(target[2]);
  resize.width = to_integer(target[3]);
  if (resize.height < 1 || resize.width < 1) throw InputError("it resizes to nothing");
  enum class Policy { stretch, not_larger, not_smaller };
  const auto policy = c.choose<Policy>("keep_aspect_ratio_policy", "stretch",
                                       {{"stretch", Policy::stretch},
                                        {"not_larger", Policy::not_larger},
                                        {"not_smaller", Policy::not_smaller}});
  if (policy == Policy::stretch) return;
  if (axes != std::vector<int>{2, 3} && axes != std::vector<int>{3, 2})
    throw NotSupported{"that keeps the aspect of other axes"};
  const auto [least, most] =
      std::minmax({target[2] / static_cast<float>(in[2]), target[3] / static_cast<float>(in[3])});
  const float scale = policy == Policy::not_larger ? least : most;
  const float height = scale * static_cast<float>(in[2]), width = scale * static_cast<float>(in[3]);
  if (height != std::round(height) || width != std::round(width))
    throw NotSupported{"that keeps the aspect only roughly"};
  resize.height = to_integer(height);
  resize.width = to_integer(width);
}

Outputs resize(const Call& c) {
  const bool old = c.opset < 11 || c.layer.type == "Upsample";
  op::Resize resize = resize_rule(c, old);
  const Shape& in = image_shape(c);
  const bool sized = !old && c.has(3) && c[3].size() > 0;
  std::vector<float> given;
  if (c.layer.has("scales"))
    given.assign(c.layer.attributes.at("scales").numbers.begin(),
                 c.layer.attributes.at("scales").numbers.end());
  else
    given = *c.known(old ? 1 : sized ? 3 : 2).numbers;

  const std::vector<int> axes = resolve_axes(c.layer.integers("axes", {0, 1, 2, 3}), 4);
  if (given.size() != axes.size()) throw InputError("it needs a scale or a size for each axis");
  const std::vector<float> unchanged =
      sized ? std::vector<float>(in.begin(), in.end()) : std::vector<float>(4, 1);
  std::vector<float> target = unchanged;
  for (std::size_t i = 0; i < axes.size(); ++i) target[axes[i]] = given[i];
  if (sized && target[0] == static_cast<float>(c.baked_batch.size * in[0])) target[0] = unchanged[0];
  if (target[0] != unchanged[0] || target[1] != unchanged[1])
    throw NotSupported{"of other than height and width"};
  if (sized) {
    set_sizes(c, axes, target, resize);
  } else {
    resize.scale_y = target[2];
    resize.scale_x = target[3];
  }
  return {each_image(c, resize)};
}

Outputs grid_sample(const Call& c) {
  image_shape(c);
  const op::GridSample op{
      c.choose<bool>("mode", "linear", {{"linear", false}, {"bilinear", false}, {"nearest", true}}),
      c.choose<bool>("padding_mode", "zeros", {{"zeros", false}, {"border", true}}),
      c.layer.integer("align_corners", 0) != 0};
  return {c.emit.apply(op, {c[0], c[1]})};
}

}  // namespace

OperatorTable image_operators() {
  return {
      {"AveragePool",
       {average_pool, "auto_pad dilations kernel_shape pads strides ceil_mode count_include_pad"}},
      {"Conv", {conv, "auto_pad dilations kernel_shape pads strides group"}},
      {"ConvTranspose",
       {conv_transpose, "auto_pad dilations kernel_shape pads strides group output_padding output_shape"}},
      {"GlobalAveragePool", {global_pool<ReduceKind::mean>}},
      {"GlobalMaxPool", {global_pool<ReduceKind::max>}},
      {"GridSample", {grid_sample, "align_corners mode padding_mode"}},
      {"LRN", {local_response_norm, "alpha beta bias size"}},
      {"MaxPool", {max_pool, "auto_pad dilations kernel_shape pads strides ceil_mode storage_order"}},
      {"Resize",
       {resize,
        "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
        "keep_aspect_ratio_policy mode nearest_mode"}},
      {"Upsample", {resize, "mode scales"}},
  };
}

}  // namespace saccade::onnx
