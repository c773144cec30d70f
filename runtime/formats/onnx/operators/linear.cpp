// Matrix products and normalisation.
#include <fmt/core.h>

#include "runtime/formats/onnx/translate/operator.h"
#include "saccade/error.h"

namespace saccade::onnx {
namespace {

/// One row times a constant is a fully connected layer, which the convolution kernels run, in INT8 too.
bool is_fully_connected(const Tensor& a, const Tensor& b) {
  return !a.is_constant() && b.is_constant() && a.rank() == 2 && b.rank() == 2 && a.shape[0] == 1;
}

/// `weights` has a row for each output.
Tensor fully_connect(Emitter& e, const Tensor& x, const Tensor& weights, const Tensor& bias) {
  op::Conv conv;
  conv.filters = static_cast<int>(weights.shape[0]);
  conv.weights = weights.numbers;
  conv.bias = *e.expand(bias, {1, conv.filters}).numbers;
  return e.reshape(e.apply(conv, {e.reshape(x, {1, x.size(), 1, 1})}), {1, conv.filters});
}

Outputs gemm(const Call& c) {
  Emitter& e = c.emit;
  if (c[0].rank() != 2 || c[1].rank() != 2) throw InputError("it needs two matrices");
  const auto scaled = [&](const Tensor& x, const char* key) {
    return c.layer.real(key, 1) == 1 ? x : e.multiply(x, scalar(c.layer.real(key, 1)));
  };
  const auto turned = [&](const Tensor& x, bool turn) { return turn ? e.transpose(x, {1, 0}) : x; };
  const bool b_turned = c.layer.integer("transB", 0) != 0;
  const Tensor a = turned(c[0], c.layer.integer("transA", 0) != 0), b = scaled(c[1], "alpha");
  const Tensor bias = c.has(2) ? scaled(c[2], "beta") : scalar(0);
  if (is_fully_connected(a, b) && bias.is_constant())
    return {fully_connect(e, a, turned(b, !b_turned), bias)};
  const Tensor product = e.apply(op::MatMul{}, {a, turned(b, b_turned)});
  return {c.has(2) ? e.add(product, bias) : product};
}

Outputs mat_mul(const Call& c) {
  Emitter& e = c.emit;
  if (is_fully_connected(c[0], c[1])) return {fully_connect(e, c[0], e.transpose(c[1], {1, 0}), scalar(0))};
  const bool row = c[0].rank() == 1, column = c[1].rank() == 1;
  const Tensor product = e.apply(op::MatMul{}, {row ? e.reshape(c[0], {1, c[0].size()}) : c[0],
                                                column ? e.reshape(c[1], {c[1].size(), 1}) : c[1]});
  Shape shape = product.shape;
  if (row) shape.erase(shape.end() - 2);
  if (column) shape.pop_back();
  return {e.reshape(product, shape)};
}

/// A product with a triangle of ones. DETR counts the rows and columns of its map so.
Outputs cumulative_sum(const Call& c) {
  Emitter& e = c.emit;
  const Tensor& x = c[0];
  const int axis = resolve_axis(to_integer(c.number(1, 0)), x.rank());
  const std::int64_t size = x.shape[axis], skipped = c.layer.integer("exclusive", 0) != 0 ? 1 : 0;
  const bool reverse = c.layer.integer("reverse", 0) != 0;
  if (x.size() == 0) return {x};
  std::vector<float> triangle(e.reserve({size, size}));
  for (std::int64_t to = 0; to < size; ++to)
    for (std::int64_t from = 0; from < size; ++from)
      triangle[to * size + from] = (reverse ? from - to : to - from) >= skipped ? 1 : 0;
  const Tensor lines =
      e.reshape(x, {count_between(x.shape, 0, axis), size, count_between(x.shape, axis + 1, x.rank())});
  return {e.reshape(e.apply(op::MatMul{}, {constant({size, size}, std::move(triangle), x.type), lines}),
                    x.shape)};
}

Tensor deviation(const Call& c, const Tensor& variance) {
  return c.emit.unary(UnaryKind::sqrt, c.emit.add(variance, scalar(c.layer.real("epsilon", 1e-5F))));
}

Tensor scale_channels(Emitter& e, const Tensor& x, const Tensor& scale, const Tensor& shift) {
  return e.add(e.multiply(x, e.along(scale, 1, x.rank())), e.along(shift, 1, x.rank()));
}

Outputs batch_norm(const Call& c) {
  if (c.layer.integer("training_mode", 0) != 0) throw NotSupported{"in training mode"};
  if (c.layer.integer("spatial", 1) != 1) throw NotSupported{"with statistics for each cell"};
  const Tensor scale = c.emit.divide(c[1], deviation(c, c[4]));
  return {scale_channels(c.emit, c[0], scale, c.emit.subtract(c[2], c.emit.multiply(c[3], scale)))};
}

/// To a mean of 0 and a variance of 1 over the axes from `first` on.
Tensor standardise(const Call& c, const Tensor& x, int first) {
  Emitter& e = c.emit;
  const std::vector<int> axes = axes_between(first, x.rank());
  const Tensor centred = e.subtract(x, e.reduce(ReduceKind::mean, x, axes));
  return e.divide(centred, deviation(c, e.reduce(ReduceKind::mean, e.multiply(centred, centred), axes)));
}

Outputs instance_norm(const Call& c) { return {scale_channels(c.emit, standardise(c, c[0], 2), c[1], c[2])}; }

Outputs layer_norm(const Call& c) {
  const Tensor scaled = c.emit.multiply(standardise(c, c[0], c.axis(-1)), c[1]);
  return {c.has(2) ? c.emit.add(scaled, c[2]) : scaled};
}

Outputs group_norm(const Call& c) {
  Emitter& e = c.emit;
  const std::int64_t groups = c.layer.integer("num_groups", 0);
  if (c[0].rank() < 2 || c[0].size() == 0 || groups < 1 || c[0].shape[1] % groups != 0)
    throw InputError(fmt::format("{} groups do not divide {}", groups, to_string(c[0].shape)));
  const std::int64_t images = c[0].shape[0];
  const Tensor x = standardise(c, e.reshape(c[0], {images, groups, c[0].size() / images / groups}), 2);
  // Opset 18 has a scale for each group, and 21 one for each channel.
  if (c[1].size() == groups) return {e.reshape(scale_channels(e, x, c[1], c[2]), c[0].shape)};
  return {scale_channels(e, e.reshape(x, c[0].shape), c[1], c[2])};
}

}  // namespace

OperatorTable linear_operators() {
  return {
      {"BatchNormalization", {batch_norm, "epsilon momentum spatial training_mode"}},
      {"CumSum", {cumulative_sum, "exclusive reverse"}},
      {"Gemm", {gemm, "alpha beta transA transB"}},
      {"GroupNormalization", {group_norm, "epsilon num_groups stash_type"}},
      {"InstanceNormalization", {instance_norm, "epsilon"}},
      {"LayerNormalization", {layer_norm, "axis epsilon stash_type"}},
      {"MatMul", {mat_mul}},
  };
}

}  // namespace saccade::onnx
