// The lean kernels for Ampere's tensor cores and later ones: a 3x3 layer of 32 or 64 filters, with its tail.
#include "hal/backends/cuda/kernels/lean.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants int8_m16n8k32_lean_tailed_kernels() {
  using Mul = MatrixLoads<Imma16832, AsyncCopy>;
  return {lean_variant<Mul, LeanSum::of_3x3, Tile<4, 1, 1, 2, 8, 3>, true>(),
          lean_variant<Mul, LeanSum::of_3x3, Tile<4, 1, 1, 1, 8, 3>, true>(),
          lean_variant<Mul, LeanSum::short_3x3, Tile<4, 1, 1, 2, 4, 4>, true>()};
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
