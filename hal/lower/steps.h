// What a launch costs, counted the same way for every backend.
#pragma once

#include <string>
#include <vector>

#include "hal/device/backend.h"

namespace saccade::hal::lower {

/// The step that does these operations of a program in one launch: its name, multiplies and bytes. What
/// passes between them in a buffer that nothing else reads is not counted. `kernel` is a plain name for the
/// first of them, such as "conv_i8"; the backend adds its tile to that, and sets `instruction`.
Step describe_step(const Program& program, const std::vector<int>& operations);

}  // namespace saccade::hal::lower
