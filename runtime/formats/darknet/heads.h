// Darknet's detection layers, which become levels of a head rather than nodes.
#pragma once

#include <string>

#include "runtime/formats/darknet/cfg.h"
#include "runtime/graph/model.h"

namespace saccade::darknet {

bool is_head(const Section& section);

/// `x` is the output of the layer before it.
void add_head_level(Model& model, const Section& section, const std::string& name, ValueId x);

}  // namespace saccade::darknet
