// From a name and its options to a model.
#pragma once

#include "runtime/formats/common/request.h"

namespace saccade {

/// Resolves a catalogue name or card, imports the file, applies the options and runs the passes.
Model load_model(const ModelOptions& options, const LoadOptions& load = {});

}  // namespace saccade
