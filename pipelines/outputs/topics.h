// MQTT topics, and the messages by which Home Assistant discovers a service.
#pragma once

#include <map>
#include <string>

#include "pipelines/outputs/message.h"

namespace saccade::config {
struct Config;
}

namespace saccade::outputs {

/// `name` as one level of a topic: / + # % and what MQTT forbids are percent-encoded.
std::string topic_level(const std::string& name);

bool is_topic_prefix(const std::string& text);

/// PREFIX/CAMERA/events or PREFIX/CAMERA/frames.
std::string message_topic(const std::string& prefix, const std::string& camera, Message::Kind kind);
inline std::string status_topic(const std::string& prefix) { return prefix + "/status"; }

/// Retained payloads by topic: an event entity for each camera, and an occupancy sensor for each zone.
std::map<std::string, std::string> discovery_messages(const config::Config& config,
                                                      const std::string& prefix);

/// Sixteen hexadecimal digits, the same on every machine and in every version.
std::string fingerprint(const std::string& text);

}  // namespace saccade::outputs
