#include "cli/support/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace saccade::cli {

void Progress::update(const std::string& what, std::int64_t done, std::int64_t total) {
  const Clock::time_point now = Clock::now();
  if (what != what_) what_ = what, start_ = now;
  if (now - drawn_ < std::chrono::milliseconds(100) || isatty(STDERR_FILENO) == 0) return;
  drawn_ = now;
  visible_ = true;
  std::string line = fmt::format("{} {}", what, done);
  if (total > 0 && done > 0) {
    constexpr int kWidth = 30;
    const double share = std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
    const double left = std::chrono::duration<double>(now - start_).count() * (1 / share - 1);
    line = fmt::format("{} [{:<{}}] {}/{}, {:.0f} s left", what,
                       std::string(static_cast<std::size_t>(share * kWidth), '#'), kWidth, done, total, left);
  }
  fmt::print(stderr, "\r{}\x1b[K\r", line);
}

void Progress::clear() {
  if (visible_) std::fputs("\r\x1b[K", stderr);
  visible_ = false;
}

}  // namespace saccade::cli
