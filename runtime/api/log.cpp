#include "saccade/log.h"

#include "base/log.h"

namespace saccade {

void set_log_callback(std::function<void(LogLevel, const std::string&)> callback) {
  static_assert(static_cast<int>(LogLevel::error) == static_cast<int>(log::Level::error));
  if (!callback) return log::set_sink({});
  log::set_sink([callback = std::move(callback)](log::Level level, const std::string& message) {
    callback(static_cast<LogLevel>(level), message);
  });
}

}  // namespace saccade
