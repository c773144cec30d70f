#pragma once

#include <memory>

#include "hal/device/backend.h"

namespace saccade::hal::cuda {

/// Plans a valid program, checks that it fits, and only then allocates.
std::unique_ptr<Executable> make_executable(const Program& program, const BackendChoice& choice,
                                            const CompileOptions& options);

}  // namespace saccade::hal::cuda
