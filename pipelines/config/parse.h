// From a configuration file to a Config.
#pragma once

#include <optional>
#include <string>

#include "base/problems.h"
#include "base/yaml.h"
#include "pipelines/config/config.h"

namespace saccade::config {

/// Adds the mistakes of `problems.file()`, whose tree this is, to `problems`. Where there are any, the result
/// is fit only for finding more. Loads no model and opens no camera.
Config parse_config(const YamlNode& document, Problems& problems);

/// Where a service with this configuration keeps its state. It reads that key alone, so that it works
/// without the service's secrets.
std::string state_directory_of(const std::string& config_path);
/// The same from its tree; empty where it has no such key, or a wrong one.
std::optional<std::string> state_directory_in(const YamlNode& document, const std::string& config_path);
/// The same, where it has no such key.
std::string default_state_directory(const std::string& config_path);

}  // namespace saccade::config
