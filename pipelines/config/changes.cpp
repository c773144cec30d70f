#include "pipelines/config/changes.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "base/descriptor.h"
#include "base/files.h"

namespace saccade::config {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kChangesVersion = 1;
constexpr int kMaxJsonDepth = 12;
constexpr const char* kKindNames[] = {"added", "changed", "removed"};

YamlNode node_of(const Json& value, std::string name, std::string key) {
  YamlNode node{YamlNode::Kind::null, std::move(name), std::move(key), Problems::kChangedOverHttp};
  if (value.is_object()) {
    node.kind = YamlNode::Kind::map;
    for (const auto& member : value.items())
      node.children.push_back(node_of(member.value(), member.key(), node.key + "." + member.key()));
  } else if (value.is_array()) {
    node.kind = YamlNode::Kind::list;
    for (const Json& item : value)
      node.children.push_back(node_of(item, "", fmt::format("{}[{}]", node.key, node.children.size())));
  } else if (!value.is_null()) {
    node.kind = YamlNode::Kind::scalar;
    node.text = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return node;
}

std::vector<YamlNode>::iterator find_member(YamlNode& map, const std::string& name) {
  return std::find_if(map.children.begin(), map.children.end(),
                      [&](const YamlNode& child) { return child.name == name; });
}

void set_member(YamlNode& map, const std::string& name, const Json& value) {
  auto place = find_member(map, name);
  if (place != map.children.end()) place = map.children.erase(place);
  if (!value.is_null())
    map.children.insert(place, node_of(value, name, map.key.empty() ? name : map.key + "." + name));
}

/// Makes it where there is none. Null where the file has something else there, which the parser will report.
YamlNode* inner_map(YamlNode& map, const std::string& name) {
  const YamlNode* present = member_of(&map, name);
  if (present == nullptr || present->kind == YamlNode::Kind::null) set_member(map, name, Json::object());
  YamlNode& inner = *find_member(map, name);
  return inner.kind == YamlNode::Kind::map ? &inner : nullptr;
}

void change_camera(YamlNode& camera, const Json& keys) {
  for (const auto& key : keys.items()) {
    if (!is_changed_by_name(key.key()) || !key.value().is_object())
      set_member(camera, key.key(), key.value());
    else if (YamlNode* rules = inner_map(camera, key.key()))
      for (const auto& rule : key.value().items()) set_member(*rules, rule.key(), rule.value());
  }
}

/// The library's messages begin with its own name for the error.
std::string cause_of(const Json::exception& error) {
  const std::string message = error.what();
  return message.substr(message.find("] ") + 2);
}

Changes parse_changes(const std::string& text) try {
  const Json file = parse_object(text);
  if (file.at("version") != kChangesVersion) throw InputError("it is in a later saccade's format");
  Changes changes;
  for (const auto& camera : file.at("cameras").items()) {
    const std::string kind = camera.value().at("change");
    const auto* known = std::find(std::begin(kKindNames), std::end(kKindNames), kind);
    const Json& keys = camera.value().at("keys");
    if (known == std::end(kKindNames) || !keys.is_object()) throw InputError("it is damaged");
    changes[camera.key()] = {static_cast<CameraChange::Kind>(known - kKindNames), keys.dump()};
  }
  return changes;
} catch (const Json::exception& error) {
  throw InputError(cause_of(error));
}

}  // namespace

const char* name_of(CameraChange::Kind kind) { return kKindNames[static_cast<int>(kind)]; }

const YamlNode* member_of(const YamlNode* map, const std::string& name) {
  if (map == nullptr || map->kind != YamlNode::Kind::map) return nullptr;
  for (const YamlNode& child : map->children)
    if (child.name == name) return &child;
  return nullptr;
}

YamlNode Document::merged() const {
  YamlNode root = file;
  YamlNode* cameras =
      changes.empty() || root.kind != YamlNode::Kind::map ? nullptr : inner_map(root, "cameras");
  if (cameras == nullptr) return root;
  for (const auto& [name, change] : changes) {
    if (change.kind != CameraChange::Kind::changed)
      set_member(*cameras, name,
                 change.kind == CameraChange::Kind::added ? Json::parse(change.keys) : Json());
    else if (YamlNode* camera = member_of(cameras, name) != nullptr ? inner_map(*cameras, name) : nullptr)
      change_camera(*camera, Json::parse(change.keys));
  }
  return root;
}

Json parse_object(const std::string& text) try {
  std::vector<std::set<std::string>> keys;  // Of each object that is open.
  const auto vet = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMaxJsonDepth)
      throw InputError(fmt::format("it is nested deeper than {} levels", kMaxJsonDepth));
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(parsed.get<std::string>()).second)
      throw InputError("it has the key " + parsed.dump() + " twice");
    return true;
  };
  Json object = Json::parse(text, vet);
  if (!object.is_object()) throw InputError("it is not a JSON object");
  return object;
} catch (const Json::exception& error) {
  const std::string cause = cause_of(error);
  throw InputError("it is not JSON: " +
                   cause.substr(0, cause.find("; last read")));  // which may be a password
}

std::string changes_path(const std::string& state_directory) { return state_directory + "/changes.json"; }

Changes read_changes(const std::string& state_directory) {
  const std::string path = changes_path(state_directory);
  if (access(path.c_str(), F_OK) != 0) return {};
  const std::string text = read_text(path, kMaxYamlBytes);
  try {
    return text.empty() ? Changes() : parse_changes(text);
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{}: {}. It holds the changes that were made over HTTP; delete it to go without them",
                    path, printable(error.what())));
  }
}

void write_changes(const std::string& state_directory, const Changes& changes) {
  const std::string path = changes_path(state_directory);
  if (changes.empty() && (unlink(path.c_str()) == 0 || errno == ENOENT)) return;
  Json cameras = Json::object();
  for (const auto& [name, change] : changes)
    cameras[name] = {{"change", name_of(change.kind)}, {"keys", Json::parse(change.keys)}};
  const std::string text = Json{{"version", kChangesVersion}, {"cameras", cameras}}.dump() + "\n";
  if (text.size() > kMaxYamlBytes)
    throw InputError(fmt::format("the changes would be over their limit of {} bytes", kMaxYamlBytes));
  // Its replacement takes this file's permissions.
  const Descriptor private_file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  write_file(path, text);
}

}  // namespace saccade::config
