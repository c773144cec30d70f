// A 1x1 layer as the tail of the lean kernel before it. kernels/lean_tail.cuh explains the method.
#pragma once

#include "hal/backends/cuda/task.h"

namespace saccade::hal::cuda {

/// Whether `tail` reads just what `first` writes, and is of a kind that a kernel might take with it.
bool can_be_tail(const Conv& tail, const Conv& first);

/// Its epilogue, whose numbers have its weights among them.
Epilogue bind_tail(const Conv& tail, const Gpu& gpu, DeviceMemory& memory);

}  // namespace saccade::hal::cuda
