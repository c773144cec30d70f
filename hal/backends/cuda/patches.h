// Layers whose windows tile an image, as 1x1 convolutions and copies.
#pragma once

#include <vector>

#include "hal/program/program.h"

namespace saccade::hal::cuda {

struct SplitProgram {
  Program program;           ///< Its buffers begin with the caller's.
  std::vector<int> origins;  ///< For each operation, the caller's that it is a part of.
};

/// Splits the two that would otherwise run as plain kernels: a vision transformer's patch embedding, whose
/// window is too large for shared memory, and a transposed convolution that upsamples, as before a mask's
/// prototypes.
SplitProgram split_patch_layers(const Program& program);

}  // namespace saccade::hal::cuda
