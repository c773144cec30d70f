// The service: cameras, models and outputs as a configuration describes them, kept running.
#pragma once

#include <string>

namespace saccade::service {

/// Runs until SIGTERM or SIGINT, or until every camera is a file that has ended, and reloads on SIGHUP.
/// Returns the exit status. Throws InputError for a bad configuration, and Error for a fatal failure.
int run_service(const std::string& config_path, const std::string& version);

/// The JSON status of the service that runs this configuration; with none, of the system's. Throws Error
/// where it is not running.
std::string ask_status(const std::string& config_path);

}  // namespace saccade::service
