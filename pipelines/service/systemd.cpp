#include "pipelines/service/systemd.h"

#include <pthread.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/problems.h"
#include "pipelines/core/stop.h"

namespace saccade::service {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTick{100};
constexpr milliseconds kStopTime{4400};
constexpr std::chrono::seconds kStallTime{15};  ///< Without a watchdog; with one, half its time.
/// A reload may hold up the main loop while it closes cameras and connections.
constexpr std::chrono::seconds kMainLoopTime{60};
constexpr std::chrono::seconds kClosingTime{30};

}  // namespace

void notify_ready() { sd_notify(0, "READY=1"); }

void notify_reloading() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  const auto microseconds = std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  sd_notify(0, fmt::format("RELOADING=1\nMONOTONIC_USEC={}", microseconds).c_str());
}

void notify_stopping() { sd_notify(0, "STOPPING=1"); }

void notify_status(const std::string& line) { sd_notify(0, ("STATUS=" + printable(line)).c_str()); }

Supervisor::Supervisor() {
  if (std::uint64_t microseconds = 0; sd_watchdog_enabled(0, &microseconds) > 0)
    watchdog_ = std::chrono::microseconds(microseconds);
  thread_ = std::thread([this] { run(); });
}

Supervisor::~Supervisor() {
  done_ = true;
  wakeup_.notify();
  thread_.join();
}

void Supervisor::report(milliseconds busy_for) {
  reported_ = Clock::now();
  const bool stalled = busy_for > (watchdog_.count() > 0 ? watchdog_ / 2 : kStallTime);
  if (stalled_.exchange(stalled) == stalled) return;
  if (stalled)
    log::error("a detector or a camera has made no progress for {} ms", busy_for.count());
  else
    log::info("everything is making progress again");
}

void Supervisor::run() {
  pthread_setname_np(pthread_self(), "supervisor");
  Clock::time_point fed, deadline = Clock::time_point::max();
  for (; !done_; wakeup_.wait(kTick)) {
    const Clock::time_point now = Clock::now();
    if (watchdog_.count() > 0 && now - fed >= watchdog_ / 4 && !stalled_ &&
        now - reported_.load() < kMainLoopTime) {
      sd_notify(0, "WATCHDOG=1");
      fed = now;
    }
    if (now - kClosingTime > closing_since_.load()) fail();
    if (stop_requested() || failed_) deadline = std::min(deadline, now + kStopTime);
    if (now >= deadline) {
      log::warn("not everything has stopped in time; exiting now");
      std::_Exit(failed_ ? 1 : 0);
    }
  }
}

}  // namespace saccade::service
