// Activations, arithmetic, logic and reductions.
#include <algorithm>
#include <limits>

#include "runtime/formats/onnx/translate/operator.h"
#include "saccade/error.h"

namespace saccade::onnx {
namespace {

using hal::Activation;

template <UnaryKind kKind>
Outputs unary(const Call& c) {
  return {c.emit.unary(kKind, c[0])};
}

template <Activation::Kind kKind>
Outputs activation(const Call& c) {
  return {c.emit.activate({kKind}, c[0])};
}

/// With any number of inputs, as Sum, Min and Max have.
template <BinaryKind kKind>
Outputs combine(const Call& c) {
  Tensor result = c[0];
  for (std::size_t i = 1; i < c.inputs.size(); ++i) result = c.emit.binary(kKind, result, c[i]);
  return {result};
}

Tensor negation(Emitter& emit, const Tensor& x) {
  return emit.binary(BinaryKind::equal, x, scalar(0)).as(DataType::boolean);
}

template <BinaryKind kKind, bool kNegated = false>
Outputs compare(const Call& c) {
  const Tensor result = c.emit.binary(kKind, c[0], c[1]).as(DataType::boolean);
  return {kNegated ? negation(c.emit, result) : result};
}

Outputs logical_not(const Call& c) { return {negation(c.emit, c[0])}; }

Outputs is_nan(const Call& c) { return {negation(c.emit, c.emit.binary(BinaryKind::equal, c[0], c[0]))}; }

Outputs leaky_relu(const Call& c) {
  return {c.emit.activate({Activation::leaky, c.layer.real("alpha", 0.01F)}, c[0])};
}

Outputs prelu(const Call& c) {
  if (c[1].is_constant() && c[1].size() == 1)
    return {c.emit.activate({Activation::leaky, c.number(1, 0)}, c[0])};
  return combine<BinaryKind::prelu>(c);
}

Outputs clip(const Call& c) {
  if ((c.has(1) && !c[1].is_constant()) || (c.has(2) && !c[2].is_constant())) {
    const Tensor raised = c.has(1) ? c.emit.binary(BinaryKind::max, c[0], c[1]) : c[0];
    return {c.has(2) ? c.emit.binary(BinaryKind::min, raised, c[2]) : raised};
  }
  constexpr float kLargest = std::numeric_limits<float>::max();
  const float low = std::max(c.number(1, c.layer.real("min", -kLargest)), -kLargest);
  const float high = std::min(c.number(2, c.layer.real("max", kLargest)), kLargest);
  return {c.emit.activate({Activation::clip, std::min(low, high), high}, c[0])};
}

Outputs hard_sigmoid(const Call& c) {
  return {
      c.emit.unary(UnaryKind::hard_sigmoid, c[0], c.layer.real("alpha", 0.2F), c.layer.real("beta", 0.5F))};
}

Outputs swish(const Call& c) {
  if (c.layer.real("alpha", 1) != 1) throw NotSupported{"with an alpha other than 1"};
  return activation<Activation::silu>(c);
}

Outputs elu(const Call& c) { return {c.emit.unary(UnaryKind::elu, c[0], c.layer.real("alpha", 1), 1)}; }

Outputs selu(const Call& c) {
  return {c.emit.unary(UnaryKind::elu, c[0], c.layer.real("alpha", 1.67326324F),
                       c.layer.real("gamma", 1.05070099F))};
}

Outputs gelu(const Call& c) {
  const auto kind =
      c.choose<UnaryKind>("approximate", "none", {{"none", UnaryKind::gelu}, {"tanh", UnaryKind::gelu_tanh}});
  return {c.emit.unary(kind, c[0])};
}

/// sin(x + pi * kQuarters / 2), by its series about the nearest multiple of pi; good to 1e-6 for small x.
/// Only the few angles of oriented boxes need it, which does not earn a kernel on every backend.
template <int kQuarters>
Outputs sine(const Call& c) {
  constexpr float kPi = 3.14159265F;
  Emitter& e = c.emit;
  const Tensor turns = e.unary(UnaryKind::affine, c[0], 1 / kPi, kQuarters * 0.5F);
  const Tensor whole = e.unary(UnaryKind::round, turns);
  const Tensor sign = e.unary(UnaryKind::affine, e.binary(BinaryKind::mod, whole, scalar(2)), -2 * kPi, kPi);
  const Tensor x = e.multiply(e.subtract(turns, whole), sign), square = e.multiply(x, x);
  Tensor series = e.unary(UnaryKind::affine, square, -1.F / (10 * 11), 1);
  for (const float n : {8.F, 6.F, 4.F, 2.F})
    series = e.unary(UnaryKind::affine, e.multiply(series, square), -1 / (n * (n + 1)), 1);
  return {e.multiply(series, x)};
}

Outputs divide(const Call& c) {
  const Tensor quotient = c.emit.divide(c[0], c[1]);
  return {is_real(quotient.type) ? quotient : c.emit.unary(UnaryKind::truncate, quotient)};
}

Outputs modulo(const Call& c) {
  return {c.emit.binary(c.layer.integer("fmod", 0) != 0 ? BinaryKind::fmod : BinaryKind::mod, c[0], c[1])};
}

Outputs mean(const Call& c) {
  return {c.emit.divide(combine<BinaryKind::add>(c)[0], scalar(static_cast<float>(c.inputs.size())))};
}

/// A whole number keeps only its low bits in a type of 8 or 16.
Tensor wrap(Emitter& emit, const Tensor& x, DataType to) {
  const bool eight = to == DataType::u8 || to == DataType::i8;
  if (x.type == to || x.type == DataType::boolean || !(eight || to == DataType::u16 || to == DataType::i16))
    return x;
  const float range = eight ? 256 : 65536;
  const float lowest = to == DataType::i8 || to == DataType::i16 ? -range / 2 : 0;
  return emit.add(emit.binary(BinaryKind::mod, emit.subtract(x, scalar(lowest)), scalar(range)),
                  scalar(lowest));
}

/// A cast between real types does nothing: the precision is the planner's choice.
Tensor convert(Emitter& emit, const Tensor& x, DataType to) {
  if (to == DataType::boolean && x.type != to) return negation(emit, negation(emit, x));
  if (is_real(to)) return x.as(to);
  if (to == DataType::text) throw NotSupported{"to text"};
  if (to > DataType::u64 || to < DataType::f32) throw NotSupported{"to a type of under 8 bits, or FP8"};
  return (is_real(x.type) ? emit.unary(UnaryKind::truncate, x) : wrap(emit, x, to)).as(to);
}

Outputs cast(const Call& c) {
  return {convert(c.emit, c[0], static_cast<DataType>(c.layer.integer("to", 1)))};
}

Outputs cast_like(const Call& c) { return {convert(c.emit, c[0], c[1].type)}; }

Outputs identity(const Call& c) { return {c[0]}; }

Outputs dropout(const Call& c) {
  if (c.number(2, 0) != 0) throw NotSupported{"in training mode"};
  return {c[0]};
}

Tensor drop_axes(const Call& c, const Tensor& x, const std::vector<int>& axes) {
  if (c.layer.integer("keepdims", 1) != 0) return x;
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (std::count(axes.begin(), axes.end(), axis) == 0) shape.push_back(x.shape[axis]);
  return c.emit.reshape(x, shape);
}

std::vector<int> reduced_axes(const Call& c) {
  const std::vector<int> axes = resolve_axes(c.integers("axes", 1), c[0].rank());
  return axes.empty() && c.layer.integer("noop_with_empty_axes", 0) == 0 ? axes_between(0, c[0].rank())
                                                                         : axes;
}

template <ReduceKind kKind>
Outputs reduce(const Call& c) {
  const std::vector<int> axes = reduced_axes(c);
  Tensor result = c.emit.reduce(kKind, c[0], axes);
  constexpr bool kExtreme = kKind == ReduceKind::max || kKind == ReduceKind::min;
  if (c[0].size() == 0 && result.size() > 0) {
    // The largest of nothing is the type's least value. Of the integers' limits, a float holds too few.
    if (kKind == ReduceKind::mean || (kExtreme && !is_real(c[0].type) && c[0].type != DataType::boolean))
      throw NotSupported{"of an empty tensor"};
    if (c[0].type == DataType::boolean) result = c.emit.activate({Activation::clip, 0, 1}, result);
  }
  if (kKind == ReduceKind::mean && !is_real(result.type)) result = c.emit.unary(UnaryKind::truncate, result);
  return {drop_axes(c, result, axes)};
}

Outputs reduce_l2(const Call& c) {
  return {c.emit.unary(UnaryKind::sqrt, reduce<ReduceKind::sum_of_squares>(c)[0])};
}

/// Exporters use it to count the numbers of a shape.
Outputs reduce_product(const Call& c) {
  const std::vector<int> axes = reduced_axes(c);
  if (static_cast<int>(axes.size()) != c[0].rank()) throw NotSupported{"over some axes only"};
  float product = 1;
  for (const float number : *c.known(0).numbers) product *= number;
  Tensor result = constant(Shape(axes.size(), 1), {product}, c[0].type);
  result.from_shape = c[0].from_shape;
  return {drop_axes(c, result, axes)};
}

template <ReduceKind kKind>
Outputs arg_reduce(const Call& c) {
  if (c.layer.integer("select_last_index", 0) != 0) throw NotSupported{"with select_last_index"};
  const std::vector<int> axes{c.axis(0)};
  if (c[0].shape[axes[0]] == 0) throw InputError("its axis is empty");
  return {drop_axes(c, c.emit.reduce(kKind, c[0], axes), axes).as(DataType::i64)};
}

/// The axis along which to normalise, and the input as seen then. Before opset 13 it ran to the last axis.
std::pair<int, Tensor> softmax_input(const Call& c) {
  const Tensor& x = c[0];
  const int axis = c.axis(c.opset < 13 ? 1 : -1);
  const std::int64_t rest = count_between(x.shape, axis, x.rank());
  if (c.opset >= 13 || rest == x.shape[axis]) return {axis, x};
  return {1, c.emit.reshape(x, {count_between(x.shape, 0, axis), rest})};
}

Outputs softmax(const Call& c) {
  const auto [axis, x] = softmax_input(c);
  return {c.emit.reshape(c.emit.apply(op::Softmax{axis}, {x}), c[0].shape)};
}

Outputs log_softmax(const Call& c) {
  Emitter& e = c.emit;
  const auto [axis, x] = softmax_input(c);
  const Tensor shifted = e.subtract(x, e.reduce(ReduceKind::max, x, {axis}));
  const Tensor total = e.reduce(ReduceKind::sum, e.unary(UnaryKind::exp, shifted), {axis});
  return {e.reshape(e.subtract(shifted, e.unary(UnaryKind::log, total)), c[0].shape)};
}

}  // namespace

OperatorTable arithmetic_operators() {
  return {
      {"Abs", {unary<UnaryKind::abs>}},
      {"Add", {combine<BinaryKind::add>}},
      {"And", {compare<BinaryKind::min>}},
      {"ArgMax", {arg_reduce<ReduceKind::arg_max>, "axis keepdims select_last_index"}},
      {"ArgMin", {arg_reduce<ReduceKind::arg_min>, "axis keepdims select_last_index"}},
      {"Cast", {cast, "to saturate round_mode"}},
      {"CastLike", {cast_like, "saturate round_mode"}},
      {"Ceil", {unary<UnaryKind::ceil>}},
      {"Clip", {clip, "min max"}},
      {"Cos", {sine<1>}},
      {"Div", {divide}},
      {"Dropout", {dropout, "ratio seed"}},
      {"Elu", {elu, "alpha"}},
      {"Equal", {compare<BinaryKind::equal>}},
      {"Erf", {unary<UnaryKind::erf>}},
      {"Exp", {unary<UnaryKind::exp>}},
      {"Floor", {unary<UnaryKind::floor>}},
      {"Gelu", {gelu, "approximate"}},
      {"Greater", {compare<BinaryKind::greater>}},
      {"GreaterOrEqual", {compare<BinaryKind::less, true>}},
      {"HardSigmoid", {hard_sigmoid, "alpha beta"}},
      {"HardSwish", {activation<Activation::hard_swish>}},
      {"Identity", {identity}},
      {"IsNaN", {is_nan}},
      {"LeakyRelu", {leaky_relu, "alpha"}},
      {"Less", {compare<BinaryKind::less>}},
      {"LessOrEqual", {compare<BinaryKind::greater, true>}},
      {"Log", {unary<UnaryKind::log>}},
      {"LogSoftmax", {log_softmax, "axis"}},
      {"Max", {combine<BinaryKind::max>}},
      {"Mean", {mean}},
      {"Min", {combine<BinaryKind::min>}},
      {"Mish", {activation<Activation::mish>}},
      {"Mod", {modulo, "fmod"}},
      {"Mul", {combine<BinaryKind::multiply>}},
      {"Neg", {unary<UnaryKind::negate>}},
      {"Not", {logical_not}},
      {"Or", {compare<BinaryKind::max>}},
      {"PRelu", {prelu}},
      {"Pow", {combine<BinaryKind::power>}},
      {"Reciprocal", {unary<UnaryKind::reciprocal>}},
      {"ReduceL2", {reduce_l2, "axes keepdims noop_with_empty_axes"}},
      {"ReduceMax", {reduce<ReduceKind::max>, "axes keepdims noop_with_empty_axes"}},
      {"ReduceMean", {reduce<ReduceKind::mean>, "axes keepdims noop_with_empty_axes"}},
      {"ReduceMin", {reduce<ReduceKind::min>, "axes keepdims noop_with_empty_axes"}},
      {"ReduceProd", {reduce_product, "axes keepdims noop_with_empty_axes"}},
      {"ReduceSum", {reduce<ReduceKind::sum>, "axes keepdims noop_with_empty_axes"}},
      {"ReduceSumSquare", {reduce<ReduceKind::sum_of_squares>, "axes keepdims noop_with_empty_axes"}},
      {"Relu", {activation<Activation::leaky>}},
      {"Round", {unary<UnaryKind::round>}},
      {"Selu", {selu, "alpha gamma"}},
      {"Sigmoid", {activation<Activation::logistic>}},
      {"Sin", {sine<0>}},
      {"Softmax", {softmax, "axis"}},
      {"Softplus", {unary<UnaryKind::softplus>}},
      {"Sqrt", {unary<UnaryKind::sqrt>}},
      {"Sub", {combine<BinaryKind::subtract>}},
      {"Sum", {combine<BinaryKind::add>}},
      {"Swish", {swish, "alpha"}},
      {"Tanh", {unary<UnaryKind::tanh>}},
      {"Xor", {compare<BinaryKind::equal, true>}},
  };
}

}  // namespace saccade::onnx
