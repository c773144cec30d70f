// INT8 on Ampere's tensor cores and later ones: the tiles for thin layers and small batches.
#include "hal/backends/cuda/kernels/conv.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants int8_m16n8k32_small_kernels() {
  return conv_kernels<MatrixLoads<Imma16832, AsyncCopy>, Tile<4, 1, 1, 8, 2, 4>, Tile<4, 1, 1, 4, 2, 4>,
                      Tile<4, 1, 1, 2, 4, 4>, Tile<4, 1, 1, 1, 4, 4>, Tile<4, 2, 1, 2, 4, 2>,
                      Tile<4, 2, 1, 1, 4, 2>, Tile<2, 1, 4, 2, 4, 2>, Tile<2, 1, 4, 1, 4, 2>,
                      Tile<2, 1, 4, 3, 4, 2>, Tile<2, 2, 2, 3, 4, 2>, Tile<4, 2, 1, 3, 4, 2>>();
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
