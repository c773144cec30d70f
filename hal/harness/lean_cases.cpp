// The layers that detectors are mostly made of, for which a GPU has kernels of their own.
#include <algorithm>

#include "hal/harness/case.h"

namespace saccade::hal::harness {
namespace {

/// Adds a layer whose window steps evenly over `input`: with a residual, with a pool after it, or with
/// neither.
void add_usual_layer(Draft& draft, const View& input, int side, int stride, int outputs, bool first) {
  const int pad = stride == 2 && draft.one_in(3) ? 0 : side / 2;
  const std::int64_t height = (input.dims[2] + pad) / stride - (stride == 1 ? pad : 0),
                     width = (input.dims[3] + pad) / stride - (stride == 1 ? pad : 0);
  const bool pooled = stride == 1 && std::min(height, width) > 1 && draft.one_in(3);
  const bool only_pooled = pooled && (first || !draft.one_in(3));
  Conv conv{input,
            only_pooled ? draft.intermediate(input.type, outputs, height, width)
                        : draft.image(input.type, outputs, height, width),
            std::nullopt,
            {side, side, stride, stride, pad, pad, 1, 1},
            1,
            input.type == Type::i8 ? Arithmetic::int8 : Arithmetic::floating};
  draw_weights(draft, conv);
  const Activation leaky{Activation::leaky, draft.pick({0.F, 0.1F})};
  conv.activation =
      pooled ? leaky : draft.pick<Activation>({{}, leaky, leaky, {Activation::silu}, {Activation::mish}});
  draft.allow(tolerance_of(conv.activation, Type::i8));
  if (!pooled && !first && draft.one_in(2))
    conv.residual = draft.filled(draft.image(input.type, outputs, height, width));
  for (float& multiplier : conv.multiplier) multiplier = pooled ? std::abs(multiplier) : multiplier;
  const View middle = conv.output;
  draft.add(std::move(conv));
  if (!pooled) return;
  View output = draft.image(input.type, outputs, height / 2, width / 2);
  output.scale = middle.scale, output.zero_point = middle.zero_point;
  draft.add(Pool{middle, output, PoolKind::max, {2, 2, 2, 2}});
}

/// A head's last layer.
void add_logits_layer(Draft& draft) {
  const int height = draft.between(1, 20), width = draft.between(1, 20);
  Conv conv{draft.filled(draft.image(Type::i8, draft.pick({64, 80, 128, 256}), height, width)),
            draft.image(Type::f32, draft.pick({1, 4, 18, 64, 80, 255}), height, width),
            std::nullopt,
            {},
            1,
            Arithmetic::int8};
  draw_weights(draft, conv);
  draft.add(std::move(conv));
}

/// Gives each filter of a 1x1 layer one channel, of which a step is a quarter of one of its own. Its input
/// may then be a step out.
void damp_errors(Draft& draft, Conv& conv) {
  const auto inputs = static_cast<int>(conv.input.dims[1]);
  std::vector<std::int8_t> codes(conv.codes->size());
  for (std::size_t filter = 0; filter < conv.multiplier.size(); ++filter) {
    codes[filter * inputs + draft.between(0, inputs - 1)] = 1;
    conv.multiplier[filter] = conv.output.scale[filter % conv.output.scale.size()] / 4;
  }
  conv.codes = std::make_shared<const std::vector<std::int8_t>>(std::move(codes));
}

}  // namespace

void draw_lean(Draft& draft) {
  if (draft.serial() % 8 == 7) return add_logits_layer(draft);
  constexpr int kMostMultiplies = 30000000;  // what the reference computes quickly
  const int side = draft.pick({1, 3, 3}), stride = side == 3 && draft.one_in(3) ? 2 : 1;
  const int inputs =
      side == 1 && draft.one_in(2) ? draft.channels(600) : draft.pick({12, 16, 32, 32, 64, 80, 96, 128, 256});
  const int outputs = draft.pick({16, 32, 64, 64, 80, 128, 128, 144, 256});
  const int pixels = std::min(3000, kMostMultiplies / (side * side * inputs * outputs)),
            even = draft.between(1, 2);
  const int width = even * draft.between(1, 20),
            height = even * draft.between(1, std::max(1, pixels / width / even));
  add_usual_layer(draft, draft.filled(draft.image(Type::i8, inputs, stride * height, stride * width)), side,
                  stride, outputs, false);
}

/// A 3x3 layer, and a 1x1 layer that reads all its channels.
void draw_tailed(Draft& draft) {
  const int stride = draft.between(1, 2), height = draft.between(1, 24), width = draft.between(1, 32);
  const int channels = draft.pick({32, 64, 64}), inputs = channels == 32 ? 16 : draft.pick({32, 64, 96});
  const View middle = draft.one_in(2) ? draft.intermediate(Type::i8, channels, height, width)
                                      : draft.image(Type::i8, channels, height, width);
  Conv first{draft.filled(draft.image(Type::i8, inputs, stride * height, stride * width)),
             middle,
             std::nullopt,
             {3, 3, stride, stride, 1, 1, 1, 1},
             1,
             Arithmetic::int8};
  if (draft.one_in(3)) first.residual = draft.filled(draft.image(Type::i8, channels, height, width));
  Conv tail{
      middle,          draft.image(Type::i8, draft.pick({32, 64, 128}), height, width), std::nullopt, {}, 1,
      Arithmetic::int8};
  draw_weights(draft, first), draw_weights(draft, tail);
  const Activation leaky{Activation::leaky, 0.1F}, silu{Activation::silu}, mish{Activation::mish};
  const bool smooth = draft.one_in(3);
  for (Conv* conv : {&first, &tail})
    conv->activation = smooth ? draft.pick({silu, mish}) : draft.pick({Activation{}, leaky});
  if (smooth) damp_errors(draft, tail);
  draft.allow(tolerance_of(tail.activation, Type::i8));
  draft.add(std::move(first)), draft.add(std::move(tail));
}

/// A neck's layer, which reads an upsampled map beside another.
void draw_doubled(Draft& draft) {
  const int height = draft.between(1, 7), width = draft.between(1, 10);
  const int ahead = draft.pick({0, 0, 64}), own = draft.pick({16, 64, 128}), behind = draft.pick({32, 64});
  const View all = draft.intermediate(Type::i8, ahead + own + behind, 2 * height, 2 * width);
  const auto source_of = [&](const View& part, int shrink) {
    View source = draft.image(Type::i8, part.dims[1], part.dims[2] / shrink, part.dims[3] / shrink);
    source.scale = part.scale, source.zero_point = part.zero_point;
    return draft.filled(source);
  };
  for (const View& part : {slice(all, 0, ahead), slice(all, ahead + own, behind)})
    if (part.dims[1] > 0) draft.add(Copy{source_of(part, 1), part});
  const auto halves = [](int size) {
    std::vector<float> sources;
    for (int i = 0; i < size; ++i) sources.insert(sources.end(), 2, static_cast<float>(i));
    return sources;
  };
  const View part = slice(all, ahead, own);
  draft.add(Resize{source_of(part, 2), part, halves(height), halves(width)});

  View input = all;
  if (draft.one_in(2)) {  // The two layers can then be one kernel.
    Conv conv{
        all, draft.intermediate(Type::i8, 32, 2 * height, 2 * width), std::nullopt, {}, 1, Arithmetic::int8};
    draw_weights(draft, conv);
    input = conv.output;
    draft.add(std::move(conv));
  }
  add_usual_layer(draft, input, draft.pick({1, 3}), 1, draft.pick({32, 64, 128}), false);
}

void draw_stem(Draft& draft) {
  const int stride = draft.between(1, 2);
  const View input = draft.network_input(Type::i8, draft.pick({3, 3, 3, 1}), draft.between(2, 50),
                                         4 * draft.between(1, 24), true);
  add_usual_layer(draft, draft.filled(input), 3, stride, draft.pick({16, 32, 48, 64}), true);
}

void draw_frame_stem(Draft& draft) {
  const View input = draft.network_input(Type::i8, draft.pick({3, 3, 3, 1}), draft.between(2, 70),
                                         4 * draft.between(1, 24), false);
  add_preprocess(draft, input);
  add_usual_layer(draft, input, 3, draft.between(1, 2), draft.pick({16, 32}), true);
}

void draw_winograd(Draft& draft) {
  const int inputs = draft.pick({16, 18, 32, 40, 64, 128}), outputs = draft.pick({20, 32, 32, 64, 75, 96});
  const View input = draft.image(Type::f16, inputs, draft.between(1, 13), draft.between(1, 20));
  add_usual_layer(draft, draft.filled(input), 3, 1, outputs, false);
}

}  // namespace saccade::hal::harness
