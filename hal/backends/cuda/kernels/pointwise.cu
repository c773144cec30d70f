// Conversions, sums, products and activations that no convolution could take into its epilogue.

#include "hal/backends/cuda/kernels/operand.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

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
