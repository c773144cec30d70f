#include "hal/backends/cuda/epilogue.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace saccade::hal::cuda {
namespace {

template <class T>
T of_channel(const std::vector<T>& values, int channel) {
  return values[values.size() == 1 ? 0 : channel];
}

/// The largest real number whose code is not above the zero point. Positive floats are ordered as their bits.
float largest_not_positive(Quantiser quantiser, int zero_point) {
  auto low = bit_cast<std::uint32_t>(0.F),
       high = bit_cast<std::uint32_t>(std::numeric_limits<float>::infinity()) + 1;
  while (high - low > 1) {
    const std::uint32_t middle = low + (high - low) / 2;
    if (quantise(bit_cast<float>(middle), quantiser) > zero_point)
      high = middle;
    else
      low = middle;
  }
  return bit_cast<float>(low);
}

bool converts(const FusedConv& fused, const Gpu& gpu) {
  return rounds_by_conversion(gpu.sm) && fused.conv.output.type == Type::i8 &&
         takes_half(fused.conv.activation.kind) && !fused.signs;
}

/// Rounds both, by about one unit of the sum, so that `bias - kRoundingMagic * multiplier` is exact. A kernel
/// that starts its sums at kRoundingMagic then gives the same bits as one that converts them.
void round_for_offset_sums(float& multiplier, float& bias) {
  const double largest = std::abs(double{bias}) + kRoundingMagic * std::abs(double{multiplier});
  if (!std::isnormal(static_cast<float>(largest))) return;
  const int unit = std::ilogb(largest * 1.001) - 23;
  const auto round_to = [](float x, int exponent) {
    return std::ldexp(std::rint(std::ldexp(x, -exponent)), exponent);
  };
  multiplier = round_to(multiplier, unit - 22), bias = round_to(bias, unit);
}

std::array<float, Epilogue::kRows> channel_numbers(const FusedConv& fused, const Gpu& gpu, int channel) {
  const Conv& conv = fused.conv;
  std::array<float, Epilogue::kRows> numbers{};
  numbers[Epilogue::sign_threshold] = std::numeric_limits<float>::infinity();
  if (channel >= conv.output.dims[1]) return numbers;
  const float share = takes_half(conv.activation.kind) && !(conv.residual && conv.activate_last) ? 0.5F : 1.F;
  numbers[Epilogue::multiplier] = share * (conv.multiplier.empty() ? 1.F : conv.multiplier[channel]);
  numbers[Epilogue::bias] = share * conv.bias[channel];
  numbers[Epilogue::sign_threshold] = std::ldexp(1.F, -25);  // the most that FP16 rounds to 0
  if (conv.output.type != Type::i8) return numbers;
  if (conv.arithmetic == Conv::Arithmetic::int8 && conv.activation.kind == Activation::silu)
    round_for_offset_sums(numbers[Epilogue::multiplier], numbers[Epilogue::bias]);
  const int zero_point = of_channel(conv.output.zero_point, channel);
  const float scale = of_channel(conv.output.scale, channel);
  const Quantiser quantiser = make_quantiser(scale, zero_point);
  numbers[Epilogue::gain] = converts(fused, gpu) ? 1 / scale : quantiser.gain;
  numbers[Epilogue::offset] = converts(fused, gpu) ? static_cast<float>(zero_point) : quantiser.offset;
  if (fused.signs) numbers[Epilogue::sign_threshold] = largest_not_positive(quantiser, zero_point);
  if (conv.residual) {
    numbers[Epilogue::residual_scale] =
        std::ldexp(of_channel(conv.residual->scale, channel), 149 - kResidualShift);
    numbers[Epilogue::residual_origin] =
        bit_cast<float>(kLeastNormal - of_channel(conv.residual->zero_point, channel));
  }
  return numbers;
}

}  // namespace

std::vector<int> thread_order(int sharers, int count, Type type) {
  std::vector<int> order;
  for (int sharer = 0; sharer < sharers; ++sharer)
    for (int start = 0, length = 0; start < count; start += length) {
      length = run_length(count, start, size_of(type));
      for (int i = 0; i < length; ++i) order.push_back(sharers * start + sharer * length + i);
    }
  return order;
}

std::vector<float> epilogue_numbers(const FusedConv& fused, const std::vector<int>& order, const Gpu& gpu,
                                    bool offset_sums) {
  const std::size_t width = order.size(), groups = (fused.conv.output.dims[1] + width - 1) / width;
  const std::size_t own = std::max<std::size_t>(4, width / 4);  // of one thread
  std::vector<float> table(groups * Epilogue::kRows * width);
  for (std::size_t group = 0; group < groups; ++group)
    for (std::size_t i = 0; i < width; ++i) {
      auto numbers = channel_numbers(fused, gpu, static_cast<int>(group * width) + order[i]);
      if (offset_sums)
        numbers[Epilogue::bias] =
            std::fma(-kRoundingMagic, numbers[Epilogue::multiplier], numbers[Epilogue::bias]);
      const std::size_t place = i % own / 4 * 16 + i / own * 4 + i % 4;
      for (std::size_t row = 0; row < numbers.size(); ++row)
        table[(group * numbers.size() + row) * width + place] = numbers[row];
    }
  return table;
}

bool gives_logits(const Conv& conv) {
  return conv.output.type == Type::f32 && conv.activation.kind == Activation::identity && !conv.residual;
}

bool has_usual_epilogue(const FusedConv& fused) {
  const Conv& conv = fused.conv;
  const Activation& a = conv.activation;
  return conv.output.type == Type::i8 && !fused.upsampled && !fused.signs &&
         !(conv.residual && conv.activate_last) &&
         (a.kind == Activation::identity || takes_half(a.kind) ||
          (a.kind == Activation::leaky && a.alpha >= 0 && a.alpha <= 1));
}

Epilogue describe_epilogue(const FusedConv& fused, const Gpu& gpu) {
  const Conv& conv = fused.conv;
  Epilogue epilogue{};
  epilogue.type = conv.output.type;
  epilogue.channels = static_cast<int>(conv.output.dims[1]);
  epilogue.activation = conv.activation;
  if (conv.activation.kind == Activation::identity) epilogue.activation.alpha = 1;  // as a leaky one
  epilogue.activate_last = conv.activate_last;
  epilogue.tanh = gpu.sm >= 75 && conv.output.type == Type::i8;
  epilogue.converts = converts(fused, gpu);
  return epilogue;
}

Epilogue bind_epilogue(const FusedConv& fused, const std::vector<int>& order, const Gpu& gpu,
                       DeviceMemory& memory) {
  const Conv& conv = fused.conv;
  Epilogue epilogue = describe_epilogue(fused, gpu);
  if (fused.stores_output()) epilogue.output = memory.pixels(conv.output);
  if (conv.residual) epilogue.residual = memory.pixels(*conv.residual);
  if (fused.signs) epilogue.signs = memory.pixels(*fused.signs);
  if (fused.upsampled) epilogue.upsample = make_divisor(static_cast<int>(conv.output.dims[3] / 2));
  epilogue.numbers = memory.place(epilogue_numbers(fused, order, gpu));
  return epilogue;
}

std::vector<char> padding_pixel(const Conv& conv) {
  const int channels = static_cast<int>(conv.input.dims[1]);
  std::vector<char> pixel(padding_pitch(channels * size_of(conv.input.type)));
  for (int c = 0; c < channels && conv.arithmetic == Conv::Arithmetic::int8; ++c)
    pixel[c] = static_cast<char>(of_channel(conv.input.zero_point, c));
  for (int at = 4; conv.input.strides[3] == 4 && at < kUnit; ++at)
    pixel[at] = pixel[at - 4];  // a unit of narrow ones
  return pixel;
}

const char* bind_padding(const Conv& conv, DeviceMemory& memory) {
  const std::vector<char> pixel = padding_pixel(conv);
  std::vector<char> copies;
  for (int i = 0; i < (conv.window.height == 3 ? kPaddingCopies : 1); ++i)
    copies.insert(copies.end(), pixel.begin(), pixel.end());
  return memory.place(copies);
}

Task task_for(const FusedConv& fused) {
  Task task;
  task.reads = {fused.conv.input};
  if (fused.conv.residual) task.reads.push_back(*fused.conv.residual);
  if (fused.doubling) task.reads.push_back(fused.doubling->halved);
  if (fused.stores_output()) task.writes.push_back(fused.conv.output);
  if (fused.tail) task.writes.push_back(fused.tail->output);
  if (fused.unpooled) task.writes.push_back(*fused.unpooled);
  if (fused.signs) task.writes.push_back(*fused.signs);
  return task;
}

}  // namespace saccade::hal::cuda
