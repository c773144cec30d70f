// A program on an OpenCL device.
#pragma once

#include <memory>

#include "hal/backends/opencl/context.h"
#include "hal/device/backend.h"

namespace saccade::hal::opencl {

/// Every operation must have a kernel. `threads` compile them.
std::unique_ptr<Executable> make_executable(const Program& program, const CompileOptions& options,
                                            Context& context, int threads);

}  // namespace saccade::hal::opencl
