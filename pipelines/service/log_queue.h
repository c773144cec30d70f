// The way from the service's threads to the journal or standard error, whose reader may stop reading.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string>

#include "base/log.h"
#include "base/steady_condition.h"

namespace saccade::service {

/// A thread of its own does the writing. For any thread.
class LogQueue {
 public:
  /// While the reader keeps up, the line is written by the time that this returns, so a crash loses none.
  /// Once it does not, nobody waits, and lines beyond a bound are dropped and counted.
  void write(log::Level level, std::string line);

  std::int64_t dropped() const;

 private:
  friend LogQueue& log_queue();
  struct Line {
    log::Level level;
    std::string text;
  };

  LogQueue();
  void run();
  void flush();
  void emit(const Line& line) const;

  const bool journal_;
  mutable std::mutex mutex_;
  SteadyCondition changed_;
  std::deque<Line> lines_;  ///< The first is being written.
  std::size_t bytes_ = 0;
  std::int64_t written_ = 0, dropped_ = 0, reported_ = 0;
  bool behind_ = false;
};

/// It is never destroyed, since its thread may be in a write that never returns.
LogQueue& log_queue();

}  // namespace saccade::service
