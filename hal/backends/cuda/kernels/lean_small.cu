// The lean 3x3 kernels for Ampere's tensor cores and later ones: the tiles for small batches.
#include "hal/backends/cuda/kernels/lean.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants int8_m16n8k32_lean_small_kernels() {
  using Mul = MatrixLoads<Imma16832, AsyncCopy>;
  return lean_kernels<Mul, LeanSum::of_3x3, Tile<4, 1, 1, 2, 4, 4>, Tile<4, 1, 1, 1, 4, 4>,
                      Tile<4, 2, 1, 3, 4, 2>, Tile<2, 2, 2, 3, 4, 2>, Tile<2, 1, 4, 2, 4, 2>,
                      Tile<1, 1, 4, 2, 4, 4>, Tile<1, 1, 4, 6, 4, 2>>();
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
