// What device.cpp needs of the CUDA runtime. A build without CUDA links absent.cpp instead.
#pragma once

#include "hal/device/backend.h"

namespace saccade::hal::cuda {

/// What the CUDA runtime says of a GPU. Its failures are `no_driver`, `old_driver` or `no_device`, with the
/// runtime's own words as the detail; `probe_gpu` looks at the machine to tell more.
GpuProbe query_gpu(int index);

/// For `cuda`, `dp4a`, `tensor-core` and `cudnn`.
std::unique_ptr<Backend> make_backend(const BackendChoice& choice);

/// `hal::snapshot` for a frame in device or texture memory.
Frame snapshot(const Slot& slot, int width, int height);

}  // namespace saccade::hal::cuda
