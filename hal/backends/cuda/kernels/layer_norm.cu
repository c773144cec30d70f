// Layer norm that reads each number once: a token stays in a warp's registers for both of its sums.

#include "hal/backends/cuda/kernels/layer_norm.h"
#include "hal/backends/cuda/kernels/operand.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

using Params = LayerNormParams;

SACCADE_DEVICE float sum_over_warp(float x) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) x += __shfl_xor_sync(~0U, x, distance);
  return x;
}

template <int Pieces>
__global__ void __launch_bounds__(32 * Params::kWarps, 4) layer_norm(const Params p) {
  await_inputs();
  const int token = blockIdx.x * Params::kWarps + warp_index(), first = 4 * lane_index();
  if (token >= p.tokens) return;
  const auto channel_at = [&](int step) { return first + 128 * step; };

  Four x[Pieces] = {};
#pragma unroll
  for (int step = 0; step < Pieces; ++step)
    if (channel_at(step) < p.channels) x[step] = load(p.input, token, channel_at(step));

  // What lies past the last channel may be NaN, so it is left out and not multiplied by 0.
  float sum = 0, squares = 0;
#pragma unroll
  for (int step = 0; step < Pieces; ++step)
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (channel_at(step) + i < p.channels) sum += x[step].at[i];
  const float mean = p.centred ? sum_over_warp(sum) / static_cast<float>(p.channels) : 0.F;
#pragma unroll
  for (int step = 0; step < Pieces; ++step)
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      x[step].at[i] -= mean;
      if (channel_at(step) + i < p.channels) squares = fmaf(x[step].at[i], x[step].at[i], squares);
    }
  const float gain = 1.F / sqrtf(sum_over_warp(squares) / static_cast<float>(p.channels) + p.epsilon);

#pragma unroll
  for (int step = 0; step < Pieces; ++step) {
    const int channel = channel_at(step);
    if (channel >= p.channels) break;
    const Words<4> scale = load_global<4>(p.scale + channel), shift = load_global<4>(p.shift + channel);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      x[step].at[i] = fmaf(x[step].at[i] * gain, __uint_as_float(scale.at[i]), __uint_as_float(shift.at[i]));
    store(p.output, token, channel, p.channels - channel, x[step]);
  }
}

}  // namespace

/// Most detectors have 256 channels or fewer, which leave registers for several times as many warps.
Kernel layer_norm_kernel(int channels) {
  return reinterpret_cast<Kernel>(channels <= 2 * 128 ? layer_norm<2> : layer_norm<Params::kSteps>);
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
