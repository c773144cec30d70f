// Heads that compute boxes only where a score passes: see hal/lower/gated_head.h.
//
// A level's gate runs everywhere and marks the live cells. From those follows, back through each deferred
// layer's window, the mask of pixels that the layer must compute. The layers keep their usual kernels, which
// skip the rest, so the most crowded scene costs what the whole head does.
#pragma once

#include "hal/backends/cpu/kernels.h"
#include "hal/backends/host/launch.h"

namespace saccade::hal::cpu {

/// Rewrites the levels that can be gated, where the program ends with a `Detect`.
void gate_head(host::Lowered& lowered, const Kernels& kernels);

}  // namespace saccade::hal::cpu
