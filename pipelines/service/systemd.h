// The service's dealings with systemd. Without systemd they do nothing, save for the deadline on stopping.
#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <thread>

#include "base/descriptor.h"

namespace saccade::service {

void notify_ready();
void notify_reloading();
void notify_stopping();
void notify_status(const std::string& line);

/// A thread that feeds the watchdog, and that ends the process if stopping takes too long: a driver or a DNS
/// lookup can hang in a call that nothing interrupts.
class Supervisor {
 public:
  Supervisor();
  ~Supervisor();

  /// From the main loop, several times a second: how long the detector has been in its present call.
  void report(std::chrono::milliseconds busy_for);
  /// Whether that has been so long that the watchdog is going hungry.
  bool stalled() const { return stalled_; }

  /// Starts the deadline, as SIGTERM does, but for an exit with status 1.
  void fail() { failed_ = true; }
  /// Only the closing of files is left. If a disk hangs over that, it will `fail`.
  void expect_exit() { closing_since_ = Clock::now(); }

 private:
  using Clock = std::chrono::steady_clock;

  void run();

  std::chrono::microseconds watchdog_{0};
  std::atomic<Clock::time_point> reported_{Clock::now()};
  std::atomic<Clock::time_point> closing_since_{Clock::time_point::max()};
  std::atomic<bool> stalled_{false}, failed_{false}, done_{false};
  EventFd wakeup_;
  std::thread thread_;
};

}  // namespace saccade::service
