// FP16 on Ampere's tensor cores and later ones.
#include "hal/backends/cuda/kernels/conv.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// The tiles of 96 and 192 pixels are for layers with about one block for each multiprocessor, where powers
/// of two alone can leave a quarter of them idle.
ConvVariants fp16_m16n8k16_kernels() {
  return conv_kernels<MatrixLoads<Hmma16816, AsyncCopy>, Tile<4, 2, 1, 4, 8, 1>, Tile<4, 1, 1, 4, 8, 2>,
                      Tile<4, 2, 1, 2, 8, 2>, Tile<4, 1, 1, 2, 8, 4>, Tile<4, 1, 1, 4, 4, 4>,
                      Tile<4, 1, 1, 4, 2, 4>, Tile<4, 2, 1, 2, 4, 2>, Tile<4, 1, 2, 2, 4, 2>,
                      Tile<2, 1, 4, 2, 4, 2>, Tile<2, 1, 4, 1, 4, 2>, Tile<2, 1, 4, 3, 4, 2>,
                      Tile<2, 2, 2, 3, 4, 2>, Tile<4, 2, 1, 3, 4, 2>, Tile<4, 1, 2, 3, 4, 2>,
                      Tile<2, 2, 4, 3, 4, 1>>();
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
