// What has been changed over HTTP. It lies in the state directory, and is laid over the user's file, which is
// never written.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "base/problems.h"
#include "base/yaml.h"

namespace saccade::config {

struct CameraChange {
  enum class Kind { added, changed, removed };

  Kind kind = Kind::added;
  /// A JSON object, with dollars doubled as in the file. For a changed camera it has only what differs, key
  /// by key, and in `zones` and `lines` name by name. There, null takes one away.
  std::string keys = "{}";
};

const char* name_of(CameraChange::Kind kind);
/// Its members are changed one by one.
inline bool is_changed_by_name(const std::string& key) { return key == "zones" || key == "lines"; }

/// By camera.
using Changes = std::map<std::string, CameraChange>;

struct Document {
  YamlNode file;
  Changes changes;

  /// A change to a camera that has since left the file has no effect.
  YamlNode merged() const;
};

/// Null where it is no map, or has no such key.
const YamlNode* member_of(const YamlNode* map, const std::string& name);

/// Refuses duplicate keys and deep nesting. Throws InputError.
nlohmann::ordered_json parse_object(const std::string& text);

std::string changes_path(const std::string& state_directory);
/// Throws InputError.
Changes read_changes(const std::string& state_directory);
/// Only its owner can read the file, since it may hold passwords. Throws InputError beyond the size of a
/// configuration, and Error.
void write_changes(const std::string& state_directory, const Changes& changes);

}  // namespace saccade::config
