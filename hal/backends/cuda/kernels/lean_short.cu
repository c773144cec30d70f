// The lean kernels for Ampere's tensor cores and later ones: the layers with few channels.
#include "hal/backends/cuda/kernels/lean.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants int8_m16n8k32_lean_short_kernels() {
  using Mul = MatrixLoads<Imma16832, AsyncCopy>;
  return joined({lean_kernels<Mul, LeanSum::short_3x3, Tile<4, 1, 1, 4, 4, 3>, Tile<4, 1, 1, 2, 4, 4>,
                              Tile<4, 1, 1, 8, 2, 3>, Tile<4, 1, 1, 4, 2, 4>>(),
                 lean_kernels<Mul, LeanSum::short_1x1, Tile<4, 1, 1, 4, 4, 4>, Tile<4, 1, 1, 2, 4, 4>>(),
                 lean_kernels<Mul, LeanSum::odd_1x1, Tile<4, 1, 1, 2, 8, 3>>()});
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
