// INT8 and FP16 on Turing's tensor cores.
#include "hal/backends/cuda/kernels/conv.cuh"

namespace saccade {
namespace hal {
namespace cuda {

template <class Mma>
ConvVariants turing_tiles() {
  return conv_kernels<MatrixLoads<Mma, PlainCopy>, Tile<4, 1, 1, 4, 8, 2>, Tile<4, 1, 1, 2, 8, 3>,
                      Tile<4, 1, 1, 2, 4, 4>>();
}

ConvVariants turing_kernels(Multiply multiply) {
  return multiply == Multiply::int8_m8n8k16 ? turing_tiles<Imma8816>() : turing_tiles<Hmma1688>();
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
