// Which vector kernels this processor can run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hal/backends/cpu/kernels.h"

namespace saccade::hal::cpu {

/// The instruction sets that this processor and this build have, the fastest last.
std::vector<std::string> instruction_sets();

/// The kernels of the fastest set, or of the one that SACCADE_CPU names. Empty on a processor for which there
/// are none. Throws InputError when the named set is not one of `instruction_sets()`.
std::optional<Kernels> choose_kernels();

}  // namespace saccade::hal::cpu
