// Darknet's activation functions, by name.
#pragma once

#include <string>

#include "runtime/graph/builder.h"

namespace saccade::darknet {

bool is_activation(const std::string& function);

/// Appends `function` of `x`, which `is_activation`, and returns the result.
ValueId activate(GraphBuilder& builder, const std::string& layer, const std::string& function, ValueId x);

}  // namespace saccade::darknet
