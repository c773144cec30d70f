// A YAML file as a plain tree that knows its lines. yaml-cpp stays behind this header.
#pragma once

#include <string>
#include <vector>

#include "base/problems.h"

namespace saccade::config {

struct YamlNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string name;  ///< Its key, in a map.
  std::string key;   ///< The whole way to it, such as "outputs[0].path".
  int line = 1;      ///< Of its key, in a map.
  std::string text;  ///< A scalar's, before variables are expanded.
  std::vector<YamlNode> children;
};

/// Reads `problems.file()`, with aliases and `<<` merges resolved. A duplicate key is added to `problems` and
/// left out. Throws InputError where the file is not YAML, or is beyond the limits.
YamlNode read_document(Problems& problems);

}  // namespace saccade::config
