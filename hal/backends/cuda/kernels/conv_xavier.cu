// INT8 and FP16 on Xavier's tensor cores, and FP16 on Volta's.
#include "hal/backends/cuda/kernels/conv.cuh"

namespace saccade {
namespace hal {
namespace cuda {

ConvVariants xavier_kernels(Multiply multiply) {
  if (multiply == Multiply::int8_wmma)
    return conv_kernels<Wmma, Tile<4, 1, 1, 4, 8, 2>, Tile<4, 1, 1, 2, 8, 3>, Tile<4, 2, 1, 2, 8, 2>,
                        Tile<8, 1, 1, 2, 8, 2>, Tile<4, 1, 1, 2, 10, 3>, Tile<4, 1, 1, 4, 4, 4>,
                        Tile<4, 1, 1, 2, 4, 4>, Tile<4, 1, 1, 4, 2, 4>, Tile<4, 2, 1, 1, 4, 3>>();
  return conv_kernels<Hmma884, Tile<4, 1, 1, 2, 8, 3>, Tile<4, 1, 1, 2, 4, 4>>();
}

/// Multiplies two small matrices from fragments filled as `Wmma` fills them, and checks the thread's share.
__global__ void check_wmma_layout(int* wrong) {
#if SACCADE_SM >= 72
  const auto entry = [](int row, int k, int seed) {
    return (row * 37 + k * 11 + row * k * seed) % 255 - 127;
  };
  const int group = MmaLanes::group(threadIdx.x), quad = Wmma::quad(threadIdx.x);
  const auto word = [&](int row, int seed) {
    const auto at = [&](int i) { return entry(row, 4 * quad + i, seed); };
    return pack_low_bytes(at(0), at(1), at(2), at(3));
  };
  int sums[2][4] = {};
  Wmma::run(sums[0], sums[1], 0, word(group, 3), word(group + 8, 3), word(group, 7), word(group + 8, 7));
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    int expected = 0;
    for (int k = 0; k < 16; ++k)
      expected += entry(group + i / 4 * 8, k, 3) * entry(i % 4 / 2 * 8 + 2 * quad + i % 2, k, 7);
    if (sums[i / 4][i % 4] != expected) *wrong = 1;
  }
#endif
}

Kernel wmma_layout_kernel() { return reinterpret_cast<Kernel>(&check_wmma_layout); }

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
