// The lean kernels for Xavier's tensor cores.
#include "hal/backends/cuda/kernels/lean.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants int8_wmma_lean_kernels() {
  return joined({lean_kernels<Wmma, LeanSum::of_3x3, Tile<4, 1, 1, 3, 8, 2>, Tile<4, 1, 1, 2, 8, 3>,
                              Tile<2, 2, 1, 2, 8, 3>, Tile<4, 1, 1, 4, 4, 3>, Tile<4, 1, 1, 2, 10, 3>,
                              Tile<4, 1, 1, 4, 8, 2>, Tile<4, 1, 1, 2, 4, 4>, Tile<1, 2, 2, 4, 4, 3>>(),
                 lean_kernels<Wmma, LeanSum::of_1x1, Tile<4, 1, 1, 2, 8, 3>, Tile<4, 1, 1, 4, 4, 3>,
                              Tile<1, 4, 1, 2, 4, 4>, Tile<2, 2, 1, 2, 8, 3>>(),
                 lean_kernels<Wmma, LeanSum::short_3x3, Tile<4, 1, 1, 4, 4, 3>, Tile<4, 1, 1, 4, 2, 4>>(),
                 lean_kernels<Wmma, LeanSum::short_1x1, Tile<4, 1, 1, 4, 4, 3>>()});
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
