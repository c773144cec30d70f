// Small random networks that take pictures, and their INT8 forms.
#pragma once

#include "runtime/graph/builder.h"
#include "runtime/quant/quantise.h"
#include "runtime/synthetic/random_weights.h"
#include "tests/graph/models.h"

namespace saccade::test {

constexpr int kSide = 48;

class NoiseFrames : public FrameSource {
 public:
  explicit NoiseFrames(int count, std::uint32_t first_seed = 1) : left_(count), seed_(first_seed) {}

  std::optional<Frame> next() override {
    if (left_-- <= 0) return std::nullopt;
    const auto pixels =
        std::make_shared<std::vector<std::uint8_t>>(synthetic::noise_image(kSide, kSide, seed_++));
    Frame frame;
    frame.width = frame.height = kSide;
    frame.planes[0] = {pixels->data(), 3 * kSide};
    frame.owner = pixels;
    return frame;
  }

 private:
  int left_;
  std::uint32_t seed_;
};

/// Its activations are piecewise linear, and its channels' ranges differ a hundredfold, as trained ones do.
class RandomNetwork {
 public:
  explicit RandomNetwork(unsigned seed) : random_(seed), builder_(model_.graph) {}

  Model build() {
    const float scale = 1.F / 64;
    model_.preprocessing.mean = {104, 117.5F, 0};
    model_.preprocessing.scale = {scale, scale, scale};
    ValueId x = conv(builder_.input("input", {1, 3, kSide, kSide}), 4 * pick(1, 5), 3, 2);
    for (int blocks = pick(2, 5); blocks > 0; --blocks) x = block(x);
    model_.graph.outputs = {conv(x, 7, 1)};
    return model_;
  }

 private:
  int pick(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  int channels(ValueId x) const { return static_cast<int>(builder_.shape(x)[1]); }
  ValueId add(const Op& op, const std::vector<ValueId>& inputs) {
    return builder_.add("n" + std::to_string(model_.graph.values.size()), op, inputs);
  }

  op::Conv filters(ValueId x, int count, int size, int groups = 1, int dilation = 1) {
    op::Conv conv{count, groups};
    const int pad = size / 2 * dilation, length = size * size * channels(x) / groups;
    conv.window = {size, size, 1, 1, pad, pad, dilation, dilation};
    conv.border = {pad, pad};
    const float reach = 2 / std::sqrt(static_cast<float>(length));
    conv.weights = share(random_numbers(random_, std::int64_t{count} * length, -reach, reach));
    conv.bias = random_numbers(random_, count, -0.2F, 0.5F);
    conv.activation = {hal::Activation::leaky, pick(0, 1) == 0 ? 0 : 0.1F};
    return conv;
  }

  ValueId conv(ValueId x, int count, int size, int stride = 1) {
    op::Conv conv = filters(x, count, size);
    conv.window.stride_x = conv.window.stride_y = stride;
    return add(conv, {x});
  }

  /// A depthwise layer undoes the unequal gains of the layer before it.
  ValueId unequal(ValueId x) {
    op::Conv wide = filters(x, 12, 1);
    const Numbers exponents = random_numbers(random_, wide.filters);
    const auto rescale = [&](op::Conv& conv, float sign) {
      Numbers weights = *conv.weights;
      for (std::size_t i = 0; i < weights.size(); ++i)
        weights[i] *= std::pow(10.F, sign * exponents[i * exponents.size() / weights.size()]);
      conv.weights = share(weights);
    };
    rescale(wide, 1);
    for (int k = 0; k < wide.filters; ++k) wide.bias[k] *= std::pow(10.F, exponents[k]);
    x = add(wide, {x});
    op::Conv depthwise = filters(x, 12, 3, 12);
    rescale(depthwise, -1);
    return add(depthwise, {x});
  }

  ValueId block(ValueId x) {
    switch (pick(0, 6)) {
      case 0: return unequal(x);
      case 1: return add(filters(x, channels(x), 3), {x, x});
      case 2: return add(filters(x, 8, 3, 2, pick(1, 2)), {x});
      case 3: return add(op::Binary{}, {x, conv(x, channels(x), 1)});
      case 4: {
        const ValueId half = add(op::Slice{{{1, channels(x) / 2}}}, {x});
        return conv(add(op::Concat{1}, {conv(half, 6, 3), x, half}), 8, 3);
      }
      case 5: {
        const ValueId small = add(op::Pool{hal::Pool::Kind::max, {2, 2, 2, 2}}, {x});
        op::Resize twice;
        twice.scale_x = twice.scale_y = 2;
        return conv(add(op::Concat{1}, {add(twice, {small}), x}), 16, 1);
      }
      default: return conv(x, 4 * pick(1, 5), 2 * pick(0, 2) + 1);
    }
  }

  std::mt19937 random_;
  Model model_;
  GraphBuilder builder_;
};

inline Model quantised(Model model) {
  NoiseFrames frames(16);
  quant::quantise(model, {}, &frames);
  return model;
}

/// The first output, for a frame that calibration did not see.
inline Numbers run_on_noise(const Model& model, const char* backend = "cpu", bool int8 = true) {
  engine::Target target = host_target(backend);
  target.int8 = int8;
  engine::Engine engine(model, target, {engine::Task::extract});
  return engine.run(*NoiseFrames(1, 100).next()).tensors.at(0).values;
}

/// The root of the summed squares of the difference, over that of `expected`.
inline double rms_error(const Numbers& actual, const Numbers& expected) {
  double error = 0, signal = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual.at(i) - expected[i], 2);
    signal += std::pow(expected[i], 2);
  }
  return std::sqrt(error / signal);
}

}  // namespace saccade::test
