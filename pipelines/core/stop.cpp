#include "pipelines/core/stop.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace saccade {
namespace {

/// `timeout` and some shells send one request twice, to the process and to its group.
constexpr std::int64_t kEchoMs = 250;

std::atomic<std::int64_t> requested_at_ms{0};

void on_signal(int number) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t now_ms = std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
  std::int64_t first_ms = 0;
  if (requested_at_ms.compare_exchange_strong(first_ms, now_ms) || now_ms - first_ms < kEchoMs) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool stop_requested() { return requested_at_ms != 0; }

}  // namespace saccade
