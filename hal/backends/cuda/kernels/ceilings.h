// Kernels that measure the device rather than run a network. C++14.
#pragma once

#include "hal/backends/cuda/kernels/conv.h"

namespace saccade {
namespace hal {
namespace cuda {

/// Does nothing. Its attributes tell whether this binary has code for a GPU, and for which architecture.
Kernel empty_kernel();

/// Repeats one multiply instruction on registers, to find the most that the device can do with it.
struct CeilingParams {
  uint32_t* sink;
  int rounds;
};
constexpr int kCeilingThreads = 256;
struct CeilingKernel {
  Kernel kernel;
  int multiplies;  ///< By one warp in one round.
};
CeilingKernel ceiling_kernel(Multiply multiply);

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
