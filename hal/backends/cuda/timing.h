// Timing on the GPU, for tuning and for `bench --layers`. Times are in milliseconds.
#pragma once

#include <vector>

#include "hal/backends/cuda/kernels/conv.h"
#include "hal/backends/cuda/launch.h"

namespace saccade::hal::cuda {

/// One launch, as one of a chain of them in a graph.
double time_repeated(const Launch& launch, const Gpu& gpu, cudaStream_t stream);

/// Each step in its turn, so that it finds the caches as the one before left them.
std::vector<double> time_in_order(const std::vector<std::vector<Launch>>& steps, cudaStream_t stream);

/// The most that this GPU does in a millisecond, as measured now.
double multiplies_per_ms(Multiply multiply, const Gpu& gpu, cudaStream_t stream);
/// It borrows up to a quarter of the `available` bytes.
double bytes_per_ms(std::int64_t available, cudaStream_t stream);

}  // namespace saccade::hal::cuda
