// Runs a portable kernel over its indices, with a row of blocks for each sample.

#include "hal/backends/cuda/kernels/memory.cuh"
#include "hal/backends/cuda/kernels/plain.h"
#include "hal/portable/matmul_tiles.h"
#include "hal/portable/oriented.h"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

template <class Functor>
__global__ void __launch_bounds__(kPlainThreads, 2) plain(const PlainParams<Functor> p) {
  await_inputs();
  const int64_t step = static_cast<int64_t>(gridDim.x) * kPlainThreads;
  for (int64_t i = static_cast<int64_t>(blockIdx.x) * kPlainThreads + threadIdx.x; i < p.count; i += step)
    p.functor(blockIdx.y, i);
}

}  // namespace

template <class Functor>
Kernel plain_kernel() {
  return reinterpret_cast<Kernel>(plain<Functor>);
}

#define SACCADE_INSTANTIATE(Functor) template Kernel plain_kernel<Functor>();
SACCADE_PORTABLE_KERNELS(SACCADE_INSTANTIATE)
SACCADE_EXTRAS_KERNELS(SACCADE_INSTANTIATE)
SACCADE_INSTANTIATE(MatMulTilesKernel)

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
