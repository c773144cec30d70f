#include "pipelines/config/camera_keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/files.h"
#include "base/join.h"
#include "base/text.h"
#include "base/url.h"
#include "pipelines/config/reader/setting.h"
#include "pipelines/core/result.h"
#include "pipelines/sources/common/settings.h"

namespace saccade::config {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kStars = "***";
constexpr const char* kAddressKeys[] = {"uri", "record_uri"};

bool is_among(const std::string& word, std::initializer_list<const char*> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool has_variable(const std::string& text) { return text.find("${") != std::string::npos; }

/// Null where there is none.
Json value_at(const Json& object, const std::string& key) {
  return object.is_object() && object.contains(key) ? object.at(key) : Json();
}

/// YAML's scalars are all text to us. Those of JSON are given a type wherever that loses nothing.
Json json_of(const YamlNode& node, bool is_text) {
  Json value;
  if (node.kind == YamlNode::Kind::map) {
    value = Json::object();
    for (const YamlNode& child : node.children)
      value[child.name] = json_of(
          child, child.kind != YamlNode::Kind::map &&
                     is_among(child.name, {"username", "password", "model", "classes", "left", "right"}));
  } else if (node.kind == YamlNode::Kind::list) {
    value = Json::array();
    for (const YamlNode& child : node.children) value.push_back(json_of(child, is_text));
  } else if (node.kind == YamlNode::Kind::scalar) {
    value = Json::parse(node.text, nullptr, false);
    if (!is_text && (value.is_number() || value.is_boolean()) && value.dump() == node.text) return value;
    const std::optional<double> coordinate =
        is_text || !node.name.empty() ? std::nullopt : parse_number(node.text);
    value = coordinate ? Json(*coordinate) : Json(node.text);
  }
  return value;
}

/// Null where there is no such camera.
Json keys_of(const YamlNode& root, const std::string& name) {
  const YamlNode* camera = member_of(member_of(&root, "cameras"), name);
  return camera != nullptr ? json_of(*camera, false) : Json();
}

/// Whatever the order of their keys.
bool are_alike(const Json& a, const Json& b) {
  if (!a.is_structured() || a.type() != b.type()) return a == b;
  if (a.size() != b.size()) return false;
  if (a.is_array()) return std::equal(a.begin(), a.end(), b.begin(), are_alike);
  for (const auto& member : a.items())
    if (!b.contains(member.key()) || !are_alike(member.value(), b.at(member.key()))) return false;
  return true;
}

template <class Change>
Json with_texts(Json value, const Change& change) {
  if (value.is_string()) return change(value.get<std::string>());
  if (value.is_structured())
    for (Json& inner : value) inner = with_texts(std::move(inner), change);
  return value;
}

/// With no doubled dollars.
Json as_meant(const Json& written) {
  return with_texts(
      written, [](const std::string& text) { return has_variable(text) ? text : expand_variables(text); });
}

Json as_written(const Json& meant, const std::string& key) {
  return with_texts(meant, [&](const std::string& text) {
    if (has_variable(text))
      throw InputError(printable(key) + ": only the configuration's own file can use a ${VARIABLE}");
    std::string written;
    for (const char c : text) written.append(c == '$' ? 2 : 1, c);
    return written;
  });
}

Json with_addresses_starred(Json keys) {
  const auto text = [&](const char* key) {
    return value_at(keys, key).is_string() ? keys[key].get<std::string>() : "";
  };
  sources::CameraSettings secrets;
  secrets.password = text("password");
  for (const char* key : kAddressKeys)
    if (!text(key).empty()) keys[key] = sources::redact(text(key), secrets);
  return keys;
}

Json as_shown(const Json& written) {
  if (!written.is_object()) return Json::object();
  Json keys = with_addresses_starred(as_meant(written));
  keys.erase("password");
  keys.erase("gstreamer");
  return keys;
}

void check_address(const char* key, const Json& value) {
  const std::string uri = value.is_string() ? value.get<std::string>() : "";
  const std::string device = "v4l2:///dev/video";
  const bool is_device = uri.size() > device.size() && uri.rfind(device, 0) == 0 &&
                         uri.find_first_not_of("0123456789", device.size()) == std::string::npos;
  if (!is_device &&
      !is_among(scheme_of(uri), {"rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "srt", "csi"}))
    throw InputError(
        fmt::format("{}: a request can give rtsp(s)://, http(s)://, rtmp(s)://, srt://, csi://N or "
                    "v4l2:///dev/videoN; anything "
                    "else, such as a file, belongs in the configuration's own file",
                    key));
  if (uri.find(kStars) != std::string::npos)
    throw InputError(
        fmt::format("{}: a changed address needs its password again, in place of {}", key, kStars));
}

/// The `given` keys as the file would have them. Those that are as they were shown keep their `present`
/// values.
Json keys_from_request(const Json& given, const Json& present) {
  const Json shown = as_shown(present);
  const auto written = [](const Json& value, const Json& was_shown, const Json& was, const std::string& key) {
    return are_alike(value, was_shown) ? was : as_written(value, key);
  };
  Json keys = Json::object();
  for (const auto& member : given.items()) {
    const std::string& key = member.key();
    const Json was_shown = value_at(shown, key), was = value_at(present, key);
    if (member.value().is_null()) continue;
    if (!is_changed_by_name(key) || !member.value().is_object()) {
      keys[key] = written(member.value(), was_shown, was, key);
      continue;
    }
    keys[key] = Json::object();
    for (const auto& rule : member.value().items())
      if (!rule.value().is_null())
        keys[key][rule.key()] = written(rule.value(), value_at(was_shown, rule.key()),
                                        value_at(was, rule.key()), key + "." + rule.key());
  }
  return keys;
}

/// Puts back what was not shown, unless it would go to an address that the request chose.
void restore_secrets(const Json& given, const Json& present, Json& keys) {
  if (!keys.contains("uri"))
    for (const char* key : {"uri", "gstreamer"})
      if (present.contains(key)) keys[key] = present.at(key);
  const auto is_new = [&](const char* key) {
    return keys.contains(key) && keys[key] != value_at(present, key);
  };
  for (const char* key : kAddressKeys) {
    if (!is_new(key)) continue;
    check_address(key, keys[key]);
    if (has_variable(json_text(value_at(present, "username"))) &&
        value_at(keys, "username") == present.at("username"))
      throw InputError(fmt::format("username: a new {} needs it to be given again", key));
  }

  const Json password = value_at(given, "password");
  const bool starred = password == kStars;
  if (starred || (password.is_string() && password.get<std::string>().empty())) keys.erase("password");
  if ((given.contains("password") && !starred) || !present.contains("password")) return;
  if (is_new("uri") && !starred) return;
  if (is_new("uri") || is_new("record_uri"))
    throw InputError(
        "password: the stored one is not sent to a new address; give it again, or null for none");
  keys["password"] = present.at("password");
}

Json difference(const Json& from, const Json& to, bool outermost) {
  Json patch = Json::object();
  for (const Json* side : {&to, &from}) {
    if (!side->is_object()) continue;
    for (const auto& member : side->items()) {
      const Json before = value_at(from, member.key()), after = value_at(to, member.key());
      if (!outermost || !is_changed_by_name(member.key()) || !(after.is_object() || after.is_null())) {
        if (!are_alike(before, after)) patch[member.key()] = after;
      } else if (Json rules = difference(before, after, false); !rules.empty()) {
        patch[member.key()] = std::move(rules);
      }
    }
  }
  return patch;
}

std::string yaml_text(const std::string& text) {
  const bool plain =
      is_word(text) && (text[0] | 0x20) >= 'a' && (text[0] | 0x20) <= 'z' &&
      !is_among(lower_case(text), {"null", "true", "false", "yes", "no", "on", "off", "y", "n"});
  return plain ? text : json_text(Json(text));
}

std::string flow_yaml(const Json& value) {
  if (value.is_string()) return yaml_text(value.get<std::string>());
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> parts;
  for (const auto& member : value.items())
    parts.push_back((value.is_object() ? yaml_text(member.key()) + ": " : "") + flow_yaml(member.value()));
  return value.is_object() ? "{" + join(parts) + "}" : "[" + join(parts) + "]";
}

}  // namespace

std::optional<std::string> show_camera(const Document& document, const std::string& name) {
  const Json keys = keys_of(document.merged(), name);
  return keys.is_null() ? std::nullopt : std::optional(json_text(as_shown(keys)) + "\n");
}

Changes with_camera(const Document& document, const std::string& name, const std::string& body) {
  Json given;
  try {
    given = parse_object(body);
  } catch (const InputError& error) {
    throw InputError(std::string("the body should be a camera's keys, but ") + error.what());
  }
  if (given.contains("gstreamer"))
    throw InputError("gstreamer: only the configuration's own file can give a pipeline");
  const Json present = keys_of(document.merged(), name), own = keys_of(document.file, name);
  Json keys = keys_from_request(given, present);
  restore_secrets(given, present, keys);

  Changes changes = document.changes;
  const auto earlier = changes.find(name);
  if (own.is_null() || (earlier != changes.end() && earlier->second.kind != CameraChange::Kind::changed)) {
    changes[name] = {CameraChange::Kind::added, json_text(keys)};
    return changes;
  }
  Json patch = difference(own, keys, true);
  // Nor does a password that the file gains later go to such an address.
  for (const char* key : kAddressKeys)
    if (!value_at(patch, key).is_null()) patch["password"] = value_at(keys, "password");
  changes[name] = {CameraChange::Kind::changed, json_text(patch)};
  if (patch.empty()) changes.erase(name);
  return changes;
}

Changes without_camera(const Document& document, const std::string& name) {
  Changes changes = document.changes;
  changes[name] = {CameraChange::Kind::removed};
  if (keys_of(document.file, name).is_null()) changes.erase(name);
  return changes;
}

std::string to_yaml(const Changes& changes) {
  std::string text = changes.empty() ? "cameras: {}\n" : "cameras:\n";
  for (const auto& [name, change] : changes) {
    text += fmt::format("  {}:  # {}\n", yaml_text(name), name_of(change.kind));
    Json keys = with_addresses_starred(Json::parse(change.keys));
    if (!value_at(keys, "password").is_null()) keys["password"] = kStars;
    for (const auto& key : keys.items()) {
      const bool by_name = is_changed_by_name(key.key()) && key.value().is_object() && !key.value().empty();
      text += fmt::format("    {}:{}\n", yaml_text(key.key()), by_name ? "" : " " + flow_yaml(key.value()));
      if (!by_name) continue;
      for (const auto& rule : key.value().items())
        text += fmt::format("      {}: {}\n", yaml_text(rule.key()), flow_yaml(rule.value()));
    }
  }
  return text;
}

}  // namespace saccade::config
