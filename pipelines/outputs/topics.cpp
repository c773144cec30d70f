#include "pipelines/outputs/topics.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "pipelines/config/config.h"
#include "pipelines/core/result.h"

namespace saccade::outputs {
namespace {

constexpr std::size_t kMaxPrefixBytes = 1024;

/// Well-formed UTF-8 with no control characters or non-characters: a broker hangs up on anything else.
bool is_allowed(const std::string& text) {
  const std::optional<std::u32string> points = decode_utf8(text);
  return points && std::none_of(points->begin(), points->end(), [](char32_t point) {
           const bool control = point < 0x20 || (point >= 0x7F && point < 0xA0);
           return control || (point & 0xFFFE) == 0xFFFE || (point >= 0xFDD0 && point <= 0xFDEF);
         });
}

std::string percent_encode(const std::string& text, bool beyond_ascii) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool special = c == '/' || c == '+' || c == '#' || c == '%' || byte < 0x20 || byte == 0x7F;
    result += special || (beyond_ascii && byte > 0x7F) ? fmt::format("%{:02X}", byte) : std::string(1, c);
  }
  return result;
}

std::string event_types() {
  std::string list;
  for (const std::string& type : rules::event_type_names())
    list += (list.empty() ? "" : ",") + json_string(type);
  return list;
}

}  // namespace

std::string topic_level(const std::string& name) {
  std::string level = percent_encode(name, false);
  return is_allowed(level) ? level : percent_encode(name, true);
}

bool is_topic_prefix(const std::string& text) {
  return !text.empty() && text.size() <= kMaxPrefixBytes && text.find_first_of("#+") == std::string::npos &&
         is_allowed(text);
}

std::string message_topic(const std::string& prefix, const std::string& camera, Message::Kind kind) {
  return fmt::format("{}/{}/{}", prefix, topic_level(camera),
                     kind == Message::Kind::event ? "events" : "frames");
}

std::map<std::string, std::string> discovery_messages(const config::Config& config,
                                                      const std::string& prefix) {
  const std::string node = "saccade_" + fingerprint(config.device + '\0' + prefix);
  const std::string shared = fmt::format(
      R"("availability_topic":{},"qos":1,"device":{{"identifiers":["{}"],"name":{},"model":"saccade"}})",
      json_string(status_topic(prefix)), node, json_string(config.device));

  std::map<std::string, std::string> messages;
  for (const config::CameraConfig& camera : config.cameras) {
    const std::string& source = camera.source.name;
    const auto add = [&](const char* component, const std::string& zone, const std::string& value_template,
                         const std::string& more) {
      const std::string id = fingerprint(source + '\0' + zone);
      messages[fmt::format("homeassistant/{}/{}/{}/config", component, node, id)] =
          fmt::format(R"({{"name":{},"unique_id":"{}_{}","state_topic":{},"value_template":{},{},{}}})",
                      json_string(zone.empty() ? source : source + " " + zone), node, id,
                      json_string(message_topic(prefix, source, Message::Kind::event)),
                      json_string(value_template), more, shared);
    };
    add("event", "", "{{ dict(value_json, event_type=value_json.type) | to_json }}",
        R"("event_types":[)" + event_types() + "]");
    // Home Assistant leaves a numeric sensor as it is when its template gives nothing.
    for (const rules::ZoneSettings& zone : camera.rules.zones)
      add("sensor", zone.name,
          "{{ value_json['count'] if value_json.type == 'occupancy' and value_json.name == " +
              json_string(zone.name) + " else '' }}",
          R"("state_class":"measurement")");
  }
  return messages;
}

std::string fingerprint(const std::string& text) {
  std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  return fmt::format("{:016x}", hash);
}

}  // namespace saccade::outputs
