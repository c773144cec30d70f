// Loads and stores of an `Operand`: four channels of any type, as floats.
#pragma once

#include "hal/backends/cuda/kernels/spatial.cuh"

namespace saccade {
namespace hal {
namespace cuda {

struct Four {
  float at[4];
};

SACCADE_DEVICE float2 numbers_of(const Operand& operand, int channel) {
  return __ldg(reinterpret_cast<const float2*>(operand.numbers) + channel);
}

/// `from` is the pixel's address.
SACCADE_DEVICE Four load(const Operand& operand, const char* from, int channel) {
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

SACCADE_DEVICE void store(const Operand& operand, char* to, int channel, int count, Four values) {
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

SACCADE_DEVICE Four load(const Operand& operand, int pixel, int channel) {
  return load(operand, operand.pixels.at(pixel), channel);
}

SACCADE_DEVICE void store(const Operand& operand, int pixel, int channel, int count, Four values) {
  store(operand, operand.pixels.at(pixel), channel, count, values);
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
