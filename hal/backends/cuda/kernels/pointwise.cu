// Conversions, sums, products and activations that no convolution could take into its epilogue.

#include "hal/backends/cuda/kernels/spatial.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

struct Four {
  float at[4];
};

SACCADE_DEVICE float2 numbers_of(const Operand& operand, int channel) {
  return __ldg(reinterpret_cast<const float2*>(operand.numbers) + channel);
}

SACCADE_DEVICE Four load(const Operand& operand, int pixel, int channel) {
  const char* from = operand.pixels.at(operand.sharing.divide(pixel));
  Four values;
  if (operand.type == Type::i8) {
    const uint32_t codes = load_global<1>(from + channel).at[0];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float2 numbers = numbers_of(operand, channel + i);
      values.at[i] = (static_cast<float>(static_cast<int8_t>(codes >> 8 * i)) - numbers.y) * numbers.x;
    }
    return values;
  }
  const Words<4> words = operand.type == Type::f16 ? load_four_floats<2>(from + 2 * channel)
                                                   : load_four_floats<4>(from + 4 * channel);
#pragma unroll
  for (int i = 0; i < 4; ++i) values.at[i] = __uint_as_float(words.at[i]);
  return values;
}

SACCADE_DEVICE void store(const Operand& operand, int pixel, int channel, int count, Four values) {
  char* to = operand.pixels.at(pixel);
  Words<4> words;
#pragma unroll
  for (int i = 0; i < 4; ++i) words.at[i] = __float_as_uint(values.at[i]);
  if (operand.type == Type::f32) return store_some(to + 4 * channel, words, 4 * count);
  if (operand.type == Type::f16)
    return store_some(
        to + 2 * channel,
        Words<2>{{pack_halves(values.at[0], values.at[1]), pack_halves(values.at[2], values.at[3])}},
        2 * count);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float2 numbers = numbers_of(operand, channel + i);
    words.at[i] = quantise_bits(values.at[i], {numbers.x, numbers.y});
  }
  store_some(to + channel, Words<1>{{pack_low_bytes(words.at[0], words.at[1], words.at[2], words.at[3])}},
             count);
}

__global__ void __launch_bounds__(kImageThreads, 2) pointwise(const PointwiseParams p) {
  await_inputs();
  Position at;
  if (!at.find(p.grid)) return;
  const int pixel = at.pixel, channel = 4 * at.piece;
  Four values = load(p.a, pixel, channel);
  if (p.kind != PointwiseParams::copy) {
    const Four other = load(p.b, pixel, channel);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      values.at[i] = p.kind == PointwiseParams::add ? values.at[i] + other.at[i] : values.at[i] * other.at[i];
  }
  if (p.activation.kind != Activation::identity) {
#pragma unroll
    for (int i = 0; i < 4; ++i) values.at[i] = activate(values.at[i], p.activation);
  }
  store(p.output, pixel, channel, p.channels - channel, values);
}

__global__ void __launch_bounds__(kImageThreads, 2) signs(const PointwiseParams p) {
  await_inputs();
  Position at;
  if (!at.find(p.grid)) return;
  const int pixel = at.pixel, byte = at.piece;
  uint32_t bits = 0;
#pragma unroll
  for (int half = 0; half < 8; half += 4) {
    const int channel = 8 * byte + half;
    if (channel >= p.channels) break;
    const Four values = load(p.a, pixel, channel);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (values.at[i] > 0 && channel + i < p.channels) bits |= 1U << (half + i);
  }
  p.output.pixels.at(pixel)[byte] = static_cast<char>(bits);
}

}  // namespace

Kernel pointwise_kernel() { return reinterpret_cast<Kernel>(pointwise); }
Kernel signs_kernel() { return reinterpret_cast<Kernel>(signs); }

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
