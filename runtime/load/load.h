// From a name and its options to a model.
#pragma once

#include "runtime/formats/common/request.h"

namespace saccade::load {

/// Resolves a catalogue name or card, imports the file, applies the options and runs the passes.
Model load_model(const ModelOptions& options, const formats::LoadOptions& load = {});

}  // namespace saccade::load
