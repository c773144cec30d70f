// The service's log: to the journal under systemd, else to standard error, with repeats held back.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "base/log.h"

namespace saccade::service {

/// Takes the log's messages for as long as it lives. After that they still go through the queue,
/// so that the last words of the process do not wait for a reader either.
class ServiceLog {
 public:
  ServiceLog();
  ServiceLog(const ServiceLog&) = delete;
  ServiceLog& operator=(const ServiceLog&) = delete;
  ~ServiceLog();

  /// Says how often each message was held back, once its time is up. Call it every second or so.
  void tick();
  /// The same for all, now. A reload starts afresh, so that whoever asked for it sees all that it says.
  void flush();

 private:
  using Clock = std::chrono::steady_clock;
  struct Repeats {
    Clock::time_point since;
    int count = 0;
  };

  void take(log::Level level, const std::string& message);
  void forget(Clock::duration older_than);

  std::mutex mutex_;
  std::map<std::pair<log::Level, std::string>, Repeats> recent_;
};

}  // namespace saccade::service
