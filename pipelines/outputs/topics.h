// MQTT topics.
#pragma once

#include <string>

#include "pipelines/outputs/message.h"

namespace saccade::outputs {

/// `name` as one level of a topic: / + # % and what MQTT forbids are percent-encoded.
std::string topic_level(const std::string& name);

/// One that may be published to.
bool is_topic(const std::string& text);
bool is_topic_prefix(const std::string& text);

/// PREFIX/CAMERA/events or PREFIX/CAMERA/frames.
std::string message_topic(const std::string& prefix, const std::string& camera, MessageKind kind);
inline std::string status_topic(const std::string& prefix) { return prefix + "/status"; }

/// Sixteen hexadecimal digits, the same on every machine and in every version.
std::string fingerprint(const std::string& text);

}  // namespace saccade::outputs
