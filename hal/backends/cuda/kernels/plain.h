// The portable kernels, on the GPU: the fallback for every operation and layout. C++14.
#pragma once

#include "hal/backends/cuda/kernels/common.h"
#include "hal/portable/kernels.h"

namespace saccade {
namespace hal {
namespace cuda {

template <class Functor>
struct PlainParams {
  Functor functor;
  int64_t count;  ///< For each sample.
};

constexpr int kPlainThreads = 128;

template <class Functor>
Kernel plain_kernel();

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
