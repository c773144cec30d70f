// INT8 on Ampere's tensor cores and later ones: the tiles for layers that fill the chip.
#include "hal/backends/cuda/kernels/conv.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants int8_m16n8k32_large_kernels() {
  return conv_kernels<MatrixLoads<Imma16832, AsyncCopy>, Tile<4, 2, 1, 4, 8, 1>, Tile<4, 1, 1, 4, 8, 2>,
                      Tile<4, 2, 1, 2, 8, 2>, Tile<8, 1, 1, 2, 8, 2>, Tile<4, 1, 1, 2, 8, 4>,
                      Tile<4, 1, 1, 2, 10, 3>, Tile<4, 1, 1, 4, 4, 4>, Tile<4, 2, 1, 3, 8, 1>>();
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
