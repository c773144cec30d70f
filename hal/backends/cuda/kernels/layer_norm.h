// Layer norm, with a warp for each token. C++14.
#pragma once

#include "hal/backends/cuda/kernels/spatial.h"

namespace saccade {
namespace hal {
namespace cuda {

struct LayerNormParams {
  static constexpr int kWarps = 4;
  /// A thread keeps up to kSteps pieces of four channels in registers.
  static constexpr int kSteps = 8, kMostChannels = kSteps * 32 * 4;

  Operand input, output;
  const float *scale, *shift;  ///< Padded to whole pieces.
  int channels;
  int tokens;  ///< Of the whole batch.
  float epsilon;
  bool centred;
};
Kernel layer_norm_kernel(int channels);

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
