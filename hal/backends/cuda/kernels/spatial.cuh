// What the kernels of spatial.h share.
#pragma once

#include "hal/backends/cuda/kernels/memory.cuh"
#include "hal/backends/cuda/kernels/spatial.h"

namespace saccade {
namespace hal {
namespace cuda {

struct Position {
  int piece, column, row, image;
  int pixel;  ///< Counted through the batch.

  /// False for a thread past the end.
  SACCADE_DEVICE bool find(const ImageGrid& grid) {
    const int thread = blockIdx.x * kImageThreads + threadIdx.x;
    pixel = grid.pieces.divide(thread);
    piece = thread - pixel * grid.pieces.value;
    const int line = grid.columns.divide(pixel);
    column = pixel - line * grid.columns.value;
    image = grid.rows.divide(line);
    row = line - image * grid.rows.value;
    return thread < grid.threads;
  }
};

/// Four FP16 or FP32 numbers, as the bits of floats.
template <int Bytes>
SACCADE_DEVICE Words<4> load_four_floats(const char* from) {
  if (Bytes == 4) return load_global<4>(from);
  const Words<2> words = load_global<2>(from);
  const float2 low = unpack_halves(words.at[0]), high = unpack_halves(words.at[1]);
  return {{__float_as_uint(low.x), __float_as_uint(low.y), __float_as_uint(high.x), __float_as_uint(high.y)}};
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
