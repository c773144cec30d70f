// The lean 1x1 kernels for Ampere's tensor cores and later ones.
#include "hal/backends/cuda/kernels/lean.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants int8_m16n8k32_lean_1x1_kernels() {
  using Mul = MatrixLoads<Imma16832, AsyncCopy>;
  return lean_kernels<Mul, LeanSum::of_1x1, Tile<2, 2, 1, 4, 8, 2>, Tile<2, 2, 1, 3, 8, 2>,
                      Tile<4, 1, 1, 2, 8, 3>, Tile<4, 1, 1, 2, 4, 4>, Tile<4, 1, 1, 1, 4, 4>,
                      Tile<4, 2, 1, 1, 4, 2>, Tile<2, 1, 2, 1, 4, 4>, Tile<1, 1, 4, 2, 4, 4>>();
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
