// The checks that let kernels trust a program.
#pragma once

#include "hal/device/backend.h"

namespace saccade::hal::lower {

/// Throws InputError, naming the operation, unless every view lies inside its buffer, shapes and weights
/// agree, and no size can overflow: a dim, and a coordinate that a window reaches, fit in an `int`, and an
/// integer sum in 32 bits. Every backend's `compile` starts with it.
void validate(const Program& program, const CompileOptions& options);

}  // namespace saccade::hal::lower
