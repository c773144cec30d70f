// Where the library's messages go.
#pragma once

#include <functional>
#include <string>

namespace saccade {

enum class LogLevel { debug, info, warning, error };

/// Sends the log to `callback`, or with an empty one to standard error again. It is called on any thread, one
/// call at a time, and must neither throw nor call saccade. The old one is not called after this returns.
void set_log_callback(std::function<void(LogLevel, const std::string& message)> callback);

}  // namespace saccade
