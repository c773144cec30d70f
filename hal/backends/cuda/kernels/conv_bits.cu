// 1-bit convolutions.
#include "hal/backends/cuda/kernels/conv.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants bit_kernels(Multiply multiply) {
  if (multiply == Multiply::bits_m16n8k256)
    return conv_kernels<MatrixLoads<Bmma168256, AsyncCopy>, Tile<4, 1, 1, 2, 8, 3>, Tile<4, 1, 1, 2, 4, 4>>();
  if (multiply == Multiply::bits_m8n8k128)
    return conv_kernels<MatrixLoads<Bmma88128, PlainCopy>, Tile<4, 1, 1, 2, 4, 3>>();
  return conv_kernels<Scalar<Popcount>, Tile<4, 1, 1, 2, 4, 4>>();
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
