// YAML as a plain tree that knows its lines. yaml-cpp stays behind this header.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "saccade/error.h"

namespace saccade {

constexpr std::int64_t kMaxYamlBytes = 1 << 20;

struct YamlNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string name;  ///< Its key, in a map; empty where that is not text.
  std::string key;   ///< The whole way to it, such as "outputs[0].path".
  int line = 1;      ///< Of its key, in a map.
  std::string text;  ///< A scalar's.
  std::vector<YamlNode> children;
};

/// Its message is "line N: CAUSE".
class YamlError : public InputError {
 public:
  YamlError(int at_line, const std::string& why)
      : InputError("line " + std::to_string(at_line) + ": " + why), line(at_line), cause(why) {}

  int line;
  std::string cause;
};

/// The first document, with aliases and `<<` merges resolved. A key that a map has twice is there twice.
/// Throws YamlError where the text is not YAML, or is beyond the limits.
YamlNode parse_yaml(const std::string& text);

}  // namespace saccade
