// Convolutions without tensor cores: DP4A, half2 and FP32.
#include "hal/backends/cuda/kernels/conv.cuh"

namespace saccade {
namespace hal {
namespace cuda {

template <class Dot>
ConvVariants scalar_tiles() {
  return conv_kernels<Scalar<Dot>, Tile<4, 1, 1, 4, 8, 2>, Tile<4, 1, 1, 4, 4, 3>, Tile<4, 1, 1, 2, 2, 4>>();
}

ConvVariants scalar_kernels(Multiply multiply) {
  if (multiply == Multiply::fp16_half2)
    return conv_kernels<Half2, Tile<4, 1, 1, 4, 4, 2>, Tile<4, 1, 1, 2, 2, 4>>();
  return multiply == Multiply::int8_dp4a ? scalar_tiles<Dp4a>() : scalar_tiles<Fma>();
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
