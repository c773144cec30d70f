// Deformable attention, with a warp for each head of each query. C++14.
#pragma once

#include "hal/backends/cuda/kernels/spatial.h"
#include "hal/portable/tokens.h"

namespace saccade {
namespace hal {
namespace cuda {

/// A warp is cut into teams, which take the points in turn. A team's threads have four channels each.
struct DeformableParams {
  static constexpr int kWarps = 4, kMostDepth = 32 * 4;

  DeformableAttentionKernel plain;  ///< For the places and logits, which may have any type and strides.
  Operand values, output;
  int cells, queries;  ///< Of one sample.
  int team;            ///< Its threads: a power of two.
};
Kernel deformable_kernel();

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
