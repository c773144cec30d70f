#include "pipelines/outputs/home_assistant.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/log.h"
#include "pipelines/outputs/topics.h"
#include "saccade/error.h"

namespace saccade::outputs {

Payloads home_assistant_messages(const std::string& device, const std::string& prefix,
                                 const std::vector<stages::CameraView>& cameras) {
  using Json = nlohmann::ordered_json;
  const std::string node = "saccade_" + fingerprint(device + '\0' + prefix);
  Payloads messages;
  for (const stages::CameraView& camera : cameras) {
    // An entity's history hangs on `key`, so its form is fixed.
    const auto announce = [&](const char* component, const std::string& key, const std::string& name,
                              Json entity) {
      const std::string id = fingerprint(camera.name + '\0' + key);
      entity["name"] = name.empty() ? camera.name : camera.name + " " + name;
      entity["unique_id"] = node + "_" + id;
      entity["availability_topic"] = status_topic(prefix);
      entity["qos"] = 1;
      entity["device"] = {{"identifiers", Json::array({node})}, {"name", device}, {"model", "saccade"}};
      messages[fmt::format("homeassistant/{}/{}/{}/config", component, node, id)] = json_text(entity);
    };
    const auto state_topic = [&](const char* kind, const std::string& name) {
      return fmt::format("{}/{}/{}/{}", prefix, topic_level(camera.name), kind, topic_level(name));
    };
    const auto sensor = [&](const std::string& key, const std::string& name, const std::string& topic,
                            std::int64_t value, const char* state_class) {
      announce("sensor", key, name, {{"state_topic", topic}, {"state_class", state_class}});
      messages[topic] = std::to_string(value);
    };

    announce("event", "", "",
             {{"state_topic", message_topic(prefix, camera.name, MessageKind::event)},
              {"value_template", "{{ dict(value_json, event_type=value_json.type) | to_json }}"},
              {"event_types", rules::event_type_names()}});
    for (const stages::ZoneView& zone : camera.zones)
      sensor(zone.name, zone.name, state_topic("zones", zone.name), zone.occupancy, "measurement");
    for (const stages::LineView& line : camera.lines)
      for (const auto& [side, total] : {std::pair("left", line.to_left), std::pair("right", line.to_right)})
        sensor(line.name + '\0' + side, line.name + " " + side, state_topic("lines", line.name) + "/" + side,
               total, "total_increasing");
  }
  return messages;
}

std::vector<std::string> RetainedTopics::obsolete(const Payloads& wanted) {
  if (!topics_) {
    topics_.emplace();
    std::ifstream file(path_);
    for (std::string topic; std::getline(file, topic);)
      if (is_topic(topic)) topics_->insert(topic);
  }
  std::vector<std::string> others;
  for (const std::string& topic : *topics_)
    if (wanted.count(topic) == 0) others.push_back(topic);
  std::set<std::string> all = *topics_;
  for (const auto& message : wanted) all.insert(message.first);
  save(std::move(all));
  return others;
}

void RetainedTopics::keep_only(const Payloads& wanted) {
  std::set<std::string> topics;
  for (const auto& message : wanted) topics.insert(message.first);
  save(std::move(topics));
}

void RetainedTopics::save(std::set<std::string> topics) {
  if (topics == topics_) return;
  std::string lines;
  for (const std::string& topic : topics) lines += topic + "\n";
  topics_ = std::move(topics);
  try {
    write_file(path_, lines);
  } catch (const Error& error) {
    log::warn("a later run may not withdraw what Home Assistant has been told: {}", error.what());
  }
}

}  // namespace saccade::outputs
