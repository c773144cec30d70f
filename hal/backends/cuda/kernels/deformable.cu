// Deformable attention: the softmax, the places, the bilinear reads and their sum, with nothing stored
// between.

#include "hal/backends/cuda/kernels/deformable.h"
#include "hal/backends/cuda/kernels/operand.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

using Params = DeformableParams;

__global__ void __launch_bounds__(32 * Params::kWarps, 4) deformable(const Params p) {
  await_inputs();
  const DeformableAttentionKernel& op = p.plain;
  const int sample = blockIdx.y, warp = blockIdx.x * Params::kWarps + warp_index(), lane = lane_index();
  const int query = warp / op.heads, head = warp % op.heads;
  if (query >= p.queries) return;
  const int own_team = lane / p.team, teams = 32 / p.team, first_point = head * op.points;
  const bool has_channels = lane % p.team * 4 < op.depth;
  const int channel = head * op.depth + lane % p.team * 4;

  float peak = -INFINITY;
  for (int i = own_team; i < op.points; i += teams)
    peak = fmaxf(peak, op.logits.load(sample, query, first_point + i));
  for (int distance = p.team; distance < 32; distance *= 2)
    peak = fmaxf(peak, __shfl_xor_sync(~0U, peak, distance));

  float total = 0;
  Four sums = {};
  for (int i = own_team; i < op.points; i += teams) {
    const int point = first_point + i;
    const PointMap map = op.maps[i];
    const float weight = SoftmaxKernel::weight(op.logits.load(sample, query, point) - peak);
    const Bilinear taps = map.taps(op.place(sample, query, point, 0), op.place(sample, query, point, 1));
    total += weight;
    // All four reads start before any is used. One outside the map reads its first cell, and is dropped.
    Four cells[4] = {};
#pragma unroll
    for (int tap = 0; tap < 4; ++tap)
      if (has_channels) cells[tap] = load(p.values, sample * p.cells + map.first + taps.cell[tap], channel);
#pragma unroll
    for (int tap = 0; tap < 4; ++tap)
#pragma unroll
      for (int c = 0; c < 4; ++c)
        if (taps.share[tap] != 0) sums.at[c] = fmaf(weight * taps.share[tap], cells[tap].at[c], sums.at[c]);
  }
  for (int distance = p.team; distance < 32; distance *= 2) {
    total += __shfl_xor_sync(~0U, total, distance);
#pragma unroll
    for (int c = 0; c < 4; ++c) sums.at[c] += __shfl_xor_sync(~0U, sums.at[c], distance);
  }
  if (own_team != 0 || !has_channels) return;
#pragma unroll
  for (int c = 0; c < 4; ++c) sums.at[c] /= total;
  store(p.output, sample * p.queries + query, channel, 4, sums);
}

}  // namespace

Kernel deformable_kernel() { return reinterpret_cast<Kernel>(deformable); }

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
