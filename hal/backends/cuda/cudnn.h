// Floating-point convolutions by cuDNN 8 or 9. The library is loaded only when its backend is chosen, since
// it costs a small board much memory. A build without its headers links cudnn_absent.cpp instead.
#pragma once

#include "hal/backends/cuda/task.h"

namespace saccade::hal::cuda {

/// Throws Error, with the cause, when cuDNN cannot be loaded.
void require_cudnn();

/// The bare sums of a convolution, between images of one type with no gaps between their pixels. Nothing,
/// when cuDNN refuses it.
std::optional<Task> cudnn_task(const Conv& conv, Planning& planning);

}  // namespace saccade::hal::cuda
