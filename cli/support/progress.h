// A progress bar on standard error. It appears only on a terminal, and only once the work has lasted a
// moment.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace saccade::cli {

class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// `total` is 0 when it is not known.
  void update(const std::string& what, std::int64_t done, std::int64_t total);

  /// Erases the bar, before other output. The next update draws it again.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;
  std::string what_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_ = Clock::now() + std::chrono::milliseconds(400);
  bool visible_ = false;
};

}  // namespace saccade::cli
