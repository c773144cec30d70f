// Attention whose scores never leave a multiprocessor. C++14.
#pragma once

#include "hal/backends/cuda/kernels/conv.h"
#include "hal/portable/tokens.h"

namespace saccade {
namespace hal {
namespace cuda {

/// A block takes kQueries of one head in one window. The grid is their runs x (windows x heads) x samples.
struct AttentionParams {
  static constexpr int kWarps = 4, kQueries = 16 * kWarps, kMostDepth = 64;

  Pixels queries, keys, values;  ///< Of one floating-point type, and each head is whole words.
  Tokens output;
  int heads, windows;
  int key_depth, value_depth;
  int window_queries, window_keys;
  float scale;
};

/// For heads of up to `depth` channels. `fp16_half2` stands for FP16 with no tensor cores, which is summed in
/// FP32.
Kernel attention_kernel(Multiply multiply, int depth);

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
