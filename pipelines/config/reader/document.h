// A configuration's file as a tree of YAML.
#pragma once

#include "base/problems.h"
#include "base/yaml.h"

namespace saccade::config {

/// Reads `problems.file()`. A key that is a duplicate, or is no text, is added to `problems` and left out.
/// Throws InputError where the file is not YAML, or is beyond the limits.
YamlNode read_document(Problems& problems);

/// That part of it, for a tree that has been altered. It also tells `problems` where each key stands.
void check_keys(YamlNode& node, Problems& problems);

}  // namespace saccade::config
