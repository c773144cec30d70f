// What the convolution kernels' epilogue needs from the host.
#pragma once

#include <vector>

#include "hal/backends/cuda/task.h"

namespace saccade::hal::cuda {

/// The channel of each value that the `sharers` threads of a group hold, `count` each and thread by thread.
std::vector<int> thread_order(int sharers, int count, Type type);

/// Uploads the numbers, group by group, each in `order`.
Epilogue bind_epilogue(const FusedConv& fused, const std::vector<int>& order, DeviceMemory& memory);

/// Uploads one pixel of what the input's padding reads as.
const char* bind_padding(const Conv& conv, DeviceMemory& memory);

/// A task with the views that a convolution reads and writes.
Task task_for(const FusedConv& fused);

}  // namespace saccade::hal::cuda
