// Quantised tensors. Their codes are whole numbers in floats, like any other integers.
#include <algorithm>
#include <cmath>

#include "runtime/formats/onnx/translate/operator.h"
#include "saccade/error.h"

namespace saccade::onnx {
namespace {

/// How codes stand for real numbers.
struct Encoding {
  Tensor scale, zero_point;
  std::int64_t axis;

  Tensor spread(Emitter& e, const Tensor& numbers, const Tensor& x) const {
    return numbers.size() == 1 ? e.reshape(numbers, {})
                               : e.along(numbers, resolve_axis(axis, x.rank()), x.rank());
  }

  std::pair<float, float> range() const {
    switch (zero_point.type) {
      case DataType::u8: return {0, 255};
      case DataType::i8: return {-128, 127};
      case DataType::u16: return {0, 65535};
      case DataType::i16: return {-32768, 32767};
      default: throw NotSupported{"to other than 8 or 16 bits"};
    }
  }
};

/// The scale is input `first`, and the zero point the one after it.
Encoding encoding_at(const Call& c, std::size_t first, std::int64_t axis, DataType type = DataType::u8) {
  if (c.layer.integer("block_size", 0) != 0) throw NotSupported{"in blocks"};
  Encoding encoding{c.known(first), c.has(first + 1) ? c.known(first + 1) : scalar(0).as(type), axis};
  if (encoding.scale.size() == 0 ||
      (encoding.zero_point.size() != encoding.scale.size() && encoding.zero_point.size() != 1))
    throw InputError("its scales and zero points differ in number");
  return encoding;
}

Tensor quantise(Emitter& e, const Tensor& x, const Encoding& encoding) {
  const auto [low, high] = encoding.range();
  const Tensor steps = e.unary(UnaryKind::round, e.divide(x, encoding.spread(e, encoding.scale, x)));
  const Tensor shifted = e.add(steps, encoding.spread(e, encoding.zero_point, x));
  Tensor codes = e.activate({hal::Activation::clip, low, high}, shifted).as(encoding.zero_point.type);
  if (!x.is_constant()) {
    codes.unrounded = std::make_shared<Tensor>(x);
    codes.rounding_scale = encoding.scale.numbers;
  }
  return codes;
}

/// Quantisers delete a ReLU or a Clip after these, and leave its work to saturation at a range that starts at
/// 0.
bool may_have_lost_activation(const Emitter& e, ValueId value) {
  const Node* writer = e.writer_of(value);
  while (writer != nullptr && std::holds_alternative<op::Reshape>(writer->op))
    writer = e.writer_of(writer->inputs[0]);
  if (writer == nullptr) return false;
  // What only moves or pools quantised numbers may precede one too, if those numbers can be negative.
  const bool is_signed = std::any_of(writer->inputs.begin(), writer->inputs.end(), [&](ValueId input) {
    const std::optional<Quantisation>& published = e.graph().values[input].published;
    return published && published->zero_point[0] != -128;
  });
  const Op& op = writer->op;
  if (std::holds_alternative<op::Unary>(op) || std::holds_alternative<op::Softmax>(op)) return false;
  return is_signed || std::holds_alternative<op::Conv>(op) || std::holds_alternative<op::Deconv>(op) ||
         std::holds_alternative<op::MatMul>(op) || std::holds_alternative<op::Binary>(op);
}

/// Gives the tensor before its rounding, marked with the scales for the INT8 kernels.
Tensor publish(Emitter& e, Tensor x, const Encoding& encoding) {
  const std::vector<float>& scales = *encoding.scale.numbers;
  const auto [low, high] = encoding.range();
  if (scales.size() == 1 && encoding.zero_point.numbers->front() == low &&
      may_have_lost_activation(e, x.value))
    x = e.saturate(x, (high - low) * scales[0]);
  if (high - low > 255 || (scales.size() > 1 && resolve_axis(encoding.axis, x.rank()) != 1)) return x;
  if (!std::all_of(scales.begin(), scales.end(),
                   [](float scale) { return scale > 0 && std::isfinite(scale); }))
    throw InputError("its scales are not all positive");
  Quantisation published{scales, {}};
  const Tensor zero_points = e.expand(encoding.zero_point, encoding.scale.shape);
  for (const float zero : *zero_points.numbers)
    published.zero_point.push_back(static_cast<std::int8_t>(std::clamp(zero, low, high) - low - 128));
  std::optional<Quantisation>& slot = e.graph().values[x.value].published;
  if (!slot) slot = std::move(published);
  return x;
}

Tensor dequantise(const Call& c, const Tensor& codes, const Encoding& encoding) {
  Emitter& e = c.emit;
  if (c.rounding == Rounding::scales && codes.unrounded && *codes.rounding_scale == *encoding.scale.numbers)
    return publish(e, *codes.unrounded, encoding);
  const std::vector<float>& zeros = *encoding.zero_point.numbers;
  const bool centred = std::all_of(zeros.begin(), zeros.end(), [](float zero) { return zero == 0; });
  const Tensor steps = centred ? codes : e.subtract(codes, encoding.spread(e, encoding.zero_point, codes));
  return e.multiply(steps, encoding.spread(e, encoding.scale, codes)).as(DataType::f32);
}

Outputs quantize_linear(const Call& c) {
  const auto type = static_cast<DataType>(std::max<std::int64_t>(c.layer.integer("output_dtype", 0), 2));
  return {quantise(c.emit, c[0], encoding_at(c, 1, c.layer.integer("axis", 1), type))};
}

Outputs dequantize_linear(const Call& c) {
  return {dequantise(c, c[0], encoding_at(c, 1, c.layer.integer("axis", 1), c[0].type))};
}

/// QLinearConv and QLinearMatMul: the plain operator between a dequantisation and a quantisation.
Outputs between_quantisers(const Call& c, const char* type, std::int64_t weights_axis) {
  const Encoding of_input = encoding_at(c, 1, 1), of_weights = encoding_at(c, 4, weights_axis);
  const Tensor x = dequantise(c, c[0], of_input);
  Tensor weights, bias;
  weights = dequantise(c, weights_axis == 0 ? c.known(3) : c[3], of_weights);
  Call plain = c;
  plain.inputs = {&x, &weights};
  if (c.has(8)) {
    bias = c.emit.multiply(c.known(8), c.emit.multiply(of_input.scale, of_weights.scale));
    plain.inputs.push_back(&bias);
  }
  return {quantise(c.emit, find_operator(type)->translate(plain)[0], encoding_at(c, 6, 1))};
}

Outputs qlinear_conv(const Call& c) { return between_quantisers(c, "Conv", 0); }

Outputs qlinear_mat_mul(const Call& c) {
  if (c[1].size() != 1 || c[6].size() != 1) throw NotSupported{"with a scale for each row"};
  return between_quantisers(c, "MatMul", -1);
}

/// Gives the codes, the scale and the zero point. Where nothing is rounded, the numbers are their own codes.
Outputs dynamic_quantize_linear(const Call& c) {
  Emitter& e = c.emit;
  if (c.rounding == Rounding::scales) return {c[0], scalar(1), scalar(0).as(DataType::u8)};
  const auto extreme = [&](ReduceKind over, BinaryKind with_zero) {
    return e.binary(with_zero, e.reshape(e.reduce(over, c[0], axes_between(0, c[0].rank())), {}), scalar(0));
  };
  const auto to_codes = [&](const Tensor& x) {
    return e.activate({hal::Activation::clip, 0, 255}, x).as(DataType::u8);
  };
  const Tensor low = extreme(ReduceKind::min, BinaryKind::min),
               high = extreme(ReduceKind::max, BinaryKind::max);
  const Tensor step = e.divide(e.subtract(high, low), scalar(255));
  const Tensor scale = e.add(step, e.binary(BinaryKind::equal, step, scalar(0)));  // 1 for a tensor of zeros
  const Tensor zero_point =
      to_codes(e.unary(UnaryKind::round, e.divide(e.unary(UnaryKind::negate, low), scale)));
  return {to_codes(e.add(e.unary(UnaryKind::round, e.divide(c[0], scale)), zero_point)), scale, zero_point};
}

/// ConvInteger and MatMulInteger: the plain operator, on codes less their zero points.
Outputs on_codes(const Call& c, const char* type, std::int64_t weights_axis) {
  Emitter& e = c.emit;
  const auto centred = [&](std::size_t input) {
    if (!c.has(input + 2)) return c[input];
    const Tensor& zero = c[input + 2];
    if (zero.size() == 1 && zero.is_constant() && zero.numbers->front() == 0) return c[input];
    if (zero.size() != 1 && (input == 0 || zero.rank() != 1))
      throw NotSupported{"with a zero point for each row"};
    return e.subtract(c[input], Encoding{{}, zero, weights_axis}.spread(e, zero, c[input]));
  };
  const Tensor x = centred(0), weights = centred(1);
  Call plain = c;
  plain.inputs = {&x, &weights};
  return {find_operator(type)->translate(plain)[0].as(DataType::i32)};
}

Outputs conv_integer(const Call& c) { return on_codes(c, "Conv", 0); }

Outputs mat_mul_integer(const Call& c) { return on_codes(c, "MatMul", -1); }

}  // namespace

OperatorTable quantised_operators() {
  return {
      {"ConvInteger", {conv_integer, "auto_pad dilations kernel_shape pads strides group"}},
      {"DequantizeLinear", {dequantize_linear, "axis block_size output_dtype"}},
      {"DynamicQuantizeLinear", {dynamic_quantize_linear}},
      {"MatMulInteger", {mat_mul_integer}},
      {"QLinearConv", {qlinear_conv, "auto_pad dilations kernel_shape pads strides group"}},
      {"QLinearMatMul", {qlinear_mat_mul}},
      {"QuantizeLinear", {quantize_linear, "axis block_size output_dtype precision saturate"}},
  };
}

}  // namespace saccade::onnx
