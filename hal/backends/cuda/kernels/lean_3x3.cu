// The lean 3x3 kernels for Ampere's tensor cores and later ones: the tiles for layers that fill the chip.
#include "hal/backends/cuda/kernels/lean.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants int8_m16n8k32_lean_3x3_kernels() {
  using Mul = MatrixLoads<Imma16832, AsyncCopy>;
  return lean_kernels<Mul, LeanSum::of_3x3, Tile<4, 2, 1, 4, 8, 1>, Tile<4, 2, 1, 3, 8, 1>,
                      Tile<2, 4, 1, 4, 8, 1>, Tile<2, 2, 1, 4, 8, 2>, Tile<4, 1, 1, 3, 8, 2>,
                      Tile<4, 1, 1, 2, 8, 3>, Tile<4, 1, 1, 2, 10, 2>>();
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
