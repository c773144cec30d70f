// The families that work on images: convolutions, pools, resizes, pre-processing, and chains of them.
#include <algorithm>
#include <cmath>

#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

struct Size {
  int height, width;
};

/// A window, and an input and output that suit it.
struct WindowShape {
  Window window;
  Size input, output;
  int pad_bottom, pad_right;
};

Window square(int size, int stride = 1) { return {size, size, stride, stride, size / 2, size / 2, 1, 1}; }

Window draw_window(Draft& draft, std::initializer_list<int> usual_sizes) {
  if (!draft.one_in(4)) {
    const int size = draft.pick(usual_sizes);
    return square(size, draft.pick({1, 1, 2}));
  }
  return {draft.between(1, 5), draft.between(1, 7), draft.between(1, 3),      draft.between(1, 3),
          draft.between(0, 3), draft.between(0, 3), draft.pick({1, 1, 2, 3}), draft.pick({1, 1, 2, 6})};
}

/// Mostly a small map and now and then a large one, within what the reference can compute quickly.
Size draw_size(Draft& draft, std::int64_t work_for_each_pixel) {
  const bool large = draft.one_in(12);
  const std::int64_t pixels =
      std::min<std::int64_t>(large ? 12000 : 600, (large ? 10000000 : 1500000) / work_for_each_pixel);
  const int side = std::max(3, static_cast<int>(std::sqrt(static_cast<double>(pixels))));
  const int least = large || !draft.one_in(5) ? side / 2 : 1;
  return {draft.between(least, side), draft.between(least, side * 3 / 2)};
}

WindowShape draw_shape(Draft& draft, const Window& w, std::int64_t work_for_each_cell) {
  WindowShape shape{w, {}, draw_size(draft, work_for_each_cell * w.height * w.width), 0, 0};
  const auto fit = [&](int output, int size, int stride, int dilation, int pad, int& pad_after) {
    const int reach = (output - 1) * stride + (size - 1) * dilation + 1 - pad;
    const int input = std::max(
        1, reach - (draft.one_in(4) ? draft.between(0, size - 1) : pad) + draft.between(0, stride - 1));
    pad_after = std::max(0, reach - input - draft.between(0, 1));
    return input;
  };
  shape.input = {fit(shape.output.height, w.height, w.stride_y, w.dilation_y, w.pad_top, shape.pad_bottom),
                 fit(shape.output.width, w.width, w.stride_x, w.dilation_x, w.pad_left, shape.pad_right)};
  return shape;
}

std::vector<float> reals(Draft& draft, std::int64_t count, float low, float high) {
  std::vector<float> values(count);
  for (float& value : values) value = draft.real(low, high);
  return values;
}

std::int64_t sum_length(const View& input, const Window& window, int groups) {
  return input.dims[1] / groups * window.height * window.width;
}

Arithmetic arithmetic_of(Type type) { return type == Type::i8 ? Arithmetic::int8 : Arithmetic::floating; }

/// An intermediate's activation is piecewise linear, or its error would grow in the layers after it.
void add_conv(Draft& draft, Conv conv, bool last = true) {
  draw_weights(draft, conv);
  conv.activation = draft.activation(!last);
  const bool fp32 = conv.arithmetic == Arithmetic::floating && conv.input.type == Type::f32;
  draft.allow(tolerance_of(conv.activation, fp32 ? Type::f32 : Type::i8));
  draft.add(std::move(conv));
}

/// Adds a convolution of `input`, with any type of output, and at times a residual.
void finish_conv(Draft& draft, const View& input, const WindowShape& shape, int outputs, int groups,
                 Arithmetic arithmetic) {
  const auto image = [&](Type type) {
    return draft.image(type, outputs, shape.output.height, shape.output.width);
  };
  Conv conv{input, image(draft.mostly(input.type)), std::nullopt, shape.window, groups, arithmetic};
  if (draft.one_in(3)) {
    conv.residual = draft.filled(image(draft.mostly(conv.output.type)));
    conv.activate_last = draft.one_in(3);
  }
  add_conv(draft, std::move(conv));
}

void draw_dense(Draft& draft, Type type, Arithmetic arithmetic) {
  const int groups = draft.one_in(8) ? draft.between(2, 4) : 1;
  const int inputs = draft.channels(300 / groups), outputs = draft.channels(300 / groups);
  const WindowShape shape =
      draw_shape(draft, draw_window(draft, {1, 3, 3}), std::int64_t{groups} * (inputs + 8) * outputs);
  View input = draft.image(type, std::int64_t{inputs} * groups, shape.input.height, shape.input.width);
  const bool zeros = arithmetic == Arithmetic::binary && type != Type::i8;
  input = zeros ? draft.filled(input,
                               [&] {
                                 return draft.one_in(8) ? draft.pick({0.F, -0.F}) : draft.real(-2, 2);
                               })
                : draft.filled(input);
  finish_conv(draft, input, shape, outputs * groups, groups, arithmetic);
}

/// As the planner does for an operation that only moves values.
View encoded_as(View view, const View& other) {
  view.scale = other.scale;
  view.zero_point = other.zero_point;
  return view;
}

std::vector<float> nearest(std::int64_t size, int factor) {
  std::vector<float> source;
  for (std::int64_t i = 0; i < size; ++i) source.insert(source.end(), factor, static_cast<float>(i));
  return source;
}

/// Adds a convolution that keeps the size, into an intermediate.
View add_inner_conv(Draft& draft, const View& input, int outputs, Arithmetic arithmetic, bool last) {
  View middle = draft.intermediate(input.type, outputs, input.dims[2], input.dims[3]);
  add_conv(draft, {input, middle, std::nullopt, square(draft.pick({1, 3, 3})), 1, arithmetic}, last);
  return middle;
}

/// At times a second reader, which forbids fusing the intermediate away.
void maybe_read_again(Draft& draft, const View& v) {
  if (draft.one_in(3))
    draft.add(Copy{v, encoded_as(draft.image(v.type, v.dims[1], v.dims[2], v.dims[3]), v)});
}

View chain_input(Draft& draft, Type type, int outputs) {
  const int inputs = draft.channels(64);
  const Size size = draw_size(draft, std::int64_t{9} * (inputs + 8) * outputs);
  return draft.filled(draft.image(type, inputs, size.height + 1, size.width + 1));
}

void add_halving_pool(Draft& draft, const View& from) {
  const int extra = draft.between(0, 1);  // Darknet rounds the size up.
  const View output =
      draft.image(from.type, from.dims[1], (from.dims[2] + extra) / 2, (from.dims[3] + extra) / 2);
  draft.add(Pool{from, encoded_as(output, from), PoolKind::max, {2, 2, 2, 2}});
}

/// Mostly a multiple of 4, which the GPU's first layer reads in a way of its own.
int picture_width(Draft& draft, int least) { return draft.one_in(4) ? least : (least + 3) / 4 * 4; }

void chain_from_frames(Draft& draft, Type type) {
  const int outputs = draft.pick({8, 16, 16, 24, 32, 64}), inputs = draft.pick({3, 3, 3, 1});
  const bool pooled = draft.one_in(3);
  const WindowShape shape = draw_shape(draft, square(3, draft.between(1, 2)), std::int64_t{8} * outputs);
  const View input = draft.network_input(type, inputs, shape.input.height + 1,
                                         picture_width(draft, shape.input.width + 1), false);
  add_preprocess(draft, input);
  if (pooled)
    return add_halving_pool(draft, add_inner_conv(draft, input, outputs, arithmetic_of(type), true));
  const View output = draft.image(type, outputs, shape.output.height, shape.output.width);
  add_conv(draft, {input, output, std::nullopt, shape.window, 1, arithmetic_of(type)});
}

void chain_rescaled(Draft& draft, Type type, bool upwards) {
  const int outputs = draft.channels(128);
  const View middle =
      add_inner_conv(draft, chain_input(draft, type, outputs), outputs, arithmetic_of(type), true);
  if (upwards) {
    const View output = draft.image(type, outputs, 2 * middle.dims[2], 2 * middle.dims[3]);
    draft.add(
        Resize{middle, encoded_as(output, middle), nearest(middle.dims[2], 2), nearest(middle.dims[3], 2)});
  } else {
    add_halving_pool(draft, middle);
  }
  maybe_read_again(draft, middle);
}

/// A block of yolov4-tiny: convolutions fill a concatenation, which is pooled.
void chain_pooled_parts(Draft& draft, Type type) {
  const int each = draft.pick({16, 32, 48}), last = draft.pick({16, 32, 21}),
            leading = draft.between(1, 2) * each;
  const View input = chain_input(draft, type, leading + last);
  const View whole = draft.intermediate(type, leading + last, input.dims[2], input.dims[3]);
  for (int first = 0; first <= leading; first += each) {
    const View part = slice(whole, first, first < leading ? each : last);
    add_conv(draft, {input, part, std::nullopt, square(draft.pick({1, 3})), 1, arithmetic_of(type)});
    maybe_read_again(draft, part);
  }
  add_halving_pool(draft, whole);
}

/// Spatial pyramid pooling: three pools of one slice of a concatenation, into the others.
void chain_pyramid(Draft& draft, Type type) {
  const std::int64_t channels = draft.pick({16, 32, 48, 64});
  const Size size{draft.between(3, 21), draft.between(3, 21)};
  const View whole = draft.image(type, 4 * channels, size.height, size.width);
  const View first = draft.filled(slice(whole, 0, channels));
  const bool cascaded = !draft.one_in(4);
  View from = first;
  for (int i = 1; i <= 3; ++i) {
    const View to = encoded_as(slice(whole, i * channels, channels), first);
    draft.add(Pool{from, to, PoolKind::max, square(cascaded ? 5 : 1 + 4 * i)});
    if (cascaded) from = to;
  }
}

/// A block of YOLOv8: slices of one buffer are read and written side by side.
void chain_bottleneck(Draft& draft, Type type) {
  const std::int64_t half = draft.pick({16, 16, 32});
  const Arithmetic arithmetic = arithmetic_of(type);
  const View input = chain_input(draft, type, static_cast<int>(4 * half));
  const View whole = draft.intermediate(type, 3 * half, input.dims[2], input.dims[3]);
  const View second = slice(whole, half, half);
  add_conv(draft, {input, slice(whole, 0, 2 * half), std::nullopt, square(1), 1, arithmetic}, false);
  const View middle = add_inner_conv(draft, second, static_cast<int>(half), arithmetic, false);
  add_conv(draft, {middle, slice(whole, 2 * half, half), second, square(3), 1, arithmetic}, false);
  const View output = draft.image(type, draft.channels(64), input.dims[2], input.dims[3]);
  add_conv(draft, {whole, output, std::nullopt, square(1), 1, arithmetic});
}

void chain_binary(Draft& draft, Type type) {
  const int channels = draft.channels(160);
  View middle =
      add_inner_conv(draft, chain_input(draft, type, channels), channels, Arithmetic::binary, false);
  maybe_read_again(draft, middle);
  if (draft.one_in(3)) {
    const View pooled = draft.intermediate(type, channels, middle.dims[2] / 2, middle.dims[3] / 2);
    draft.add(Pool{middle, encoded_as(pooled, middle), PoolKind::max, {2, 2, 2, 2}});
    middle = encoded_as(pooled, middle);
  }
  const Size size{static_cast<int>(middle.dims[2]), static_cast<int>(middle.dims[3])};
  finish_conv(draft, middle, {square(draft.pick({1, 3})), size, size, 0, 0}, draft.channels(64), 1,
              Arithmetic::binary);
}

}  // namespace

void add_preprocess(Draft& draft, const View& output) {
  using Fit = Preprocess::Fit;
  Preprocess op{output, draft.pick({Fit::stretch, Fit::letterbox, Fit::top_left}), draft.one_in(2),
                draft.pick({114.F, 0.F, 127.5F})};
  for (std::size_t c = 0; c < 3; ++c) {
    op.mean[c] = draft.real(90, 130);
    op.scale[c] = draft.real(0.005F, 0.015F);
  }
  draft.add(op);
  draft.add_slots();
}

void draw_weights(Draft& draft, Conv& conv) {
  const std::int64_t length = sum_length(conv.input, conv.window, conv.groups), outputs = conv.output.dims[1];
  const float root = std::sqrt(static_cast<float>(length));
  conv.bias = reals(draft, outputs, -1, 1);
  if (conv.arithmetic == Arithmetic::floating) {
    std::vector<float> weights = reals(draft, length * outputs, -1.5F / root, 1.5F / root);
    if (conv.input.type == Type::f16)
      for (float& weight : weights) weight = half_to_float(float_to_half(weight));
    conv.weights = std::make_shared<const std::vector<float>>(std::move(weights));
    // Boards without tensor cores sum FP16 in FP16.
    draft.allow(conv.input.type == Type::f16 ? 2e-3F + 5e-4F * root : kFloatTolerance);
    return;
  }
  const bool signs = conv.arithmetic == Arithmetic::binary;
  const bool extreme = !signs && draft.one_in(6);  // These saturate a 16-bit sum of pairs.
  std::vector<std::int8_t> codes(length * outputs);
  for (std::int8_t& code : codes)
    code = static_cast<std::int8_t>(signs     ? draft.pick({-1, 1})
                                    : extreme ? draft.pick({-128, 127})
                                              : draft.between(-128, 127));
  conv.codes = std::make_shared<const std::vector<std::int8_t>>(std::move(codes));
  const float typical = root * (signs ? 1.F : extreme ? 9000.F : 5400.F);
  conv.multiplier = reals(draft, outputs, 0.5F / typical, 1.5F / typical);
  if (draft.one_in(4))
    for (float& multiplier : conv.multiplier) multiplier *= draft.pick({-1.F, 1.F});
}

void draw_conv(Draft& draft, Type type) {
  // Now and then, a layer left in floating point that reads a quantised tensor.
  draw_dense(draft, type != Type::i8 && draft.one_in(10) ? Type::i8 : type, arithmetic_of(type));
  if (type == Type::f16)
    draft.allow(std::get<Conv>(draft.program().operations[0].op).input.type == Type::i8 ? 0.01F : 0);
}

void draw_binary_conv(Draft& draft) { draw_dense(draft, draft.any_type(), Arithmetic::binary); }

void draw_depthwise(Draft& draft, Type type) {
  const int channels = draft.channels(), outputs = draft.one_in(12) ? 2 * channels : channels;
  const WindowShape shape = draw_shape(draft, draw_window(draft, {3, 3, 5, 7}), std::int64_t{8} * outputs);
  const View input = draft.filled(draft.image(type, channels, shape.input.height, shape.input.width));
  finish_conv(draft, input, shape, outputs, channels, arithmetic_of(type));
}

void draw_first_conv(Draft& draft, Type type) {
  const int outputs = draft.one_in(4) ? draft.channels(96) : draft.pick({8, 16, 24, 32, 64});
  const bool patches = draft.serial() % 16 == 15;  // As a vision transformer begins.
  const Window window = patches           ? draft.pick<Window>({{16, 16, 16, 16}, {8, 14, 8, 14}})
                        : draft.one_in(6) ? Window{6, 6, 2, 2, 2, 2, 1, 1}
                                          : draw_window(draft, {3, 3, 3, 7});
  WindowShape shape = draw_shape(draft, window, std::int64_t{10} * outputs);
  shape.input.width = picture_width(draft, shape.input.width);
  if (patches)
    shape.input = {shape.output.height * window.height + draft.between(0, 2),
                   shape.output.width * window.width + draft.between(0, 2)};
  const View input =
      draft.network_input(type, draft.pick({3, 3, 3, 1}), shape.input.height, shape.input.width, true);
  const View output = draft.image(draft.mostly(type), outputs, shape.output.height, shape.output.width);
  add_conv(draft, {draft.filled(input), output, std::nullopt, window, 1, arithmetic_of(type)});
}

void draw_chain(Draft& draft, Type type) {
  switch (draft.serial() % 7) {
    case 0: return chain_from_frames(draft, type);
    case 1: return chain_rescaled(draft, type, false);
    case 2: return chain_rescaled(draft, type, true);
    case 3: return chain_pyramid(draft, type);
    case 4: return chain_bottleneck(draft, type);
    case 5: return chain_pooled_parts(draft, type);
    default: return chain_binary(draft, type);
  }
}

void draw_deconv(Draft& draft) {
  const int groups = draft.pick({1, 1, 3, 16}), inputs = draft.channels(48 / groups),
            outputs = draft.channels(48 / groups);
  const Window window = draft.one_in(3) ? Window{2, 2, 2, 2} : draw_window(draft, {3, 4});
  WindowShape shape = draw_shape(draft, window, std::int64_t{64} * groups * (inputs + 8) * outputs);
  if (window.pad_top == 0 && draft.one_in(2))  // With nothing left over, as in upsampling.
    shape.input = {shape.output.height * window.stride_y, shape.output.width * window.stride_x};
  const Type type = draft.any_type();
  Deconv op{
      draft.filled(draft.image(type, std::int64_t{groups} * inputs, shape.output.height, shape.output.width)),
      draft.image(draft.mostly(type), std::int64_t{groups} * outputs, shape.input.height, shape.input.width),
      window, groups};
  const std::int64_t length = sum_length(op.input, window, groups);
  const float bound = 1.5F / std::sqrt(static_cast<float>(length));
  op.weights =
      std::make_shared<const std::vector<float>>(reals(draft, length * op.output.dims[1], -bound, bound));
  op.bias = reals(draft, op.output.dims[1], -1, 1);
  op.activation = draft.activation();
  draft.allow(type == Type::f32 ? kFloatTolerance : kSmoothTolerance);
  draft.add(std::move(op));
}

void draw_pool(Draft& draft) {
  const auto kind = draft.pick({PoolKind::max, PoolKind::max, PoolKind::average, PoolKind::average_padded});
  const int channels = draft.channels(), stride = draft.between(1, 2);
  const Window window = draft.one_in(4) ? Window{2, 2, stride, stride} : draw_window(draft, {3, 5, 9, 13});
  const WindowShape shape = draw_shape(draft, window, std::int64_t{16} * channels);
  const View input =
      draft.filled(draft.image(draft.any_type(), channels, shape.input.height, shape.input.width));
  View output = draft.image(draft.mostly(input.type), channels, shape.output.height, shape.output.width);
  if (output.type == input.type && !draft.one_in(5)) output = encoded_as(output, input);
  draft.add(Pool{input, output, kind, window, shape.pad_bottom, shape.pad_right});
  draft.allow(kind == PoolKind::max ? 0 : kFloatTolerance);
}

/// Its input has few values, so that windows hold ties.
void draw_pool_gradient(Draft& draft) {
  const auto kind = draft.pick({PoolKind::max, PoolKind::max, PoolKind::average, PoolKind::average_padded});
  const int channels = draft.channels();
  const Window window = draft.one_in(3) ? Window{2, 2, 2, 2} : draw_window(draft, {3, 5});
  const WindowShape shape = draw_shape(draft, window, std::int64_t{100} * channels);
  const auto image = [&](Size size) {
    return draft.image(draft.mostly(Type::f32), channels, size.height, size.width);
  };
  const View input = draft.filled(image(shape.input), [&] { return draft.pick({-1.F, 0.F, 0.5F, 2.F}); });
  const View gradient = draft.filled(image(shape.output));
  draft.add(
      PoolGradient{input, gradient, image(shape.input), kind, window, shape.pad_bottom, shape.pad_right});
  draft.allow(kFloatTolerance);
}

void draw_resize(Draft& draft) {
  const int channels = draft.channels(), factor = draft.pick({2, 2, 2, 3});
  const Size size = draw_size(draft, std::int64_t{400} * channels);
  Resize op{draft.filled(draft.image(draft.any_type(), channels, size.height, size.width)),
            {},
            nearest(size.height, factor),
            nearest(size.width, factor)};
  if (draft.one_in(2)) {
    const bool whole = draft.one_in(3);
    op.source_y = reals(draft, draft.between(1, 2 * size.height), 0, static_cast<float>(size.height - 1));
    op.source_x = reals(draft, draft.between(1, 2 * size.width), 0, static_cast<float>(size.width - 1));
    for (std::vector<float>* source : {&op.source_y, &op.source_x})
      for (float& at : *source) at = whole ? std::round(at) : at;
    draft.allow(whole ? 0 : kFloatTolerance);
  }
  op.output = draft.image(draft.mostly(op.input.type), channels, static_cast<int>(op.source_y.size()),
                          static_cast<int>(op.source_x.size()));
  if (op.output.type == op.input.type && !draft.one_in(5)) op.output = encoded_as(op.output, op.input);
  draft.add(std::move(op));
}

void draw_preprocess(Draft& draft) {
  const Type type = draft.any_type();
  const Size size = draw_size(draft, 100);
  add_preprocess(draft, draft.network_input(type, draft.pick({3, 3, 3, 1}), size.height, size.width, true));
}

}  // namespace saccade::hal::harness
