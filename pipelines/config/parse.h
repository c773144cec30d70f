// From a configuration file to a Config.
#pragma once

#include <string>

#include "base/problems.h"
#include "pipelines/config/config.h"

namespace saccade::config {

/// Reads `problems.file()`, and adds its mistakes to `problems`. Where there are any, the result is fit only
/// for finding more. Loads no model and opens no camera. Throws InputError where the file is not YAML.
Config parse_config(Problems& problems);

/// Where a service with this configuration keeps its state. It reads that key alone, so that it works
/// without the service's secrets.
std::string state_directory_of(const std::string& config_path);
/// The same, where it has no such key.
std::string default_state_directory(const std::string& config_path);

}  // namespace saccade::config
