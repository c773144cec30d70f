// An NVIDIA GPU as a device. A build without CUDA has it too, so that it can say why the GPU is not used.
#pragma once

#include "hal/device/registry.h"

namespace saccade::hal::cuda {

/// Its backends, which differ in the instructions that multiply.
constexpr char kTensorCoreBackend[] = "tensor-core", kDp4aBackend[] = "dp4a", kCudaBackend[] = "cuda",
               kCudnnBackend[] = "cudnn";

const Device& device();

}  // namespace saccade::hal::cuda
