// The lean kernels for Ampere's tensor cores and later ones: a head's last layer.
#include "hal/backends/cuda/kernels/lean.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants int8_m16n8k32_lean_logits_kernels() {
  using Mul = MatrixLoads<Imma16832, AsyncCopy>;
  return {lean_logits_variant<Mul, LeanSum::of_1x1, Tile<4, 1, 1, 2, 8, 3>>(),
          lean_logits_variant<Mul, LeanSum::of_1x1, Tile<4, 1, 1, 1, 4, 4>>(),
          lean_logits_variant<Mul, LeanSum::of_1x1, Tile<2, 1, 2, 1, 4, 4>>(),
          lean_logits_variant<Mul, LeanSum::odd_1x1, Tile<4, 1, 1, 1, 4, 4>>()};
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
