// Waiting for a batch: soon after it ends, and with little of a core.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace saccade::hal::cuda {

struct RealTime : std::chrono::steady_clock {
  static void sleep_until(time_point time) { std::this_thread::sleep_until(time); }
};

/// Waking a thread takes tens of microseconds or more, so a short wait is spent polling. A longer one sleeps
/// until a little before the quickest batch so far had ended. If much time is then still left, it blocks, and
/// leaves the core to the decoders.
template <class Clock = RealTime>
class Waiter {
 public:
  using Time = typename Clock::time_point;
  using Duration = typename Clock::duration;

  /// Whether it expects to see the next batch's end by polling, and so not to block.
  bool polls() const { return polls_; }

  /// The part of `wait` that is sleep, if there is any.
  template <class Finished>
  void doze(Time started, Finished finished) {
    const Time alarm = earliest_end(started) - kWaking;
    if (alarm - Clock::now() <= kShortestSleep || !polls_ || finished()) return;
    Clock::sleep_until(alarm);
    if (finished()) quickest_ = {};  // Batches have become quicker.
  }

  /// For a batch that was `started`. `finished` says whether it has, and `block` returns when it has.
  template <class Finished, class Block>
  void wait(Time started, Finished finished, Block block) {
    doze(started, finished);
    if (finished()) return;
    const Time start = Clock::now();
    bool done = false;
    while (polls_ && !done && Clock::now() - start < kLongestPoll) done = finished();
    if (!done) block();
    const Time end = Clock::now();
    if (quickest_ == Duration{} || end - started < quickest_) quickest_ = end - started;
    polls_ = end - std::max(start, earliest_end(started)) < kLongestPoll;
  }

 private:
  Time earliest_end(Time started) const { return started + quickest_ - quickest_ / 20; }

  static constexpr std::chrono::microseconds kWaking{250}, kShortestSleep{1000}, kLongestPoll{2000};

  Duration quickest_{};
  bool polls_ = true;
};

}  // namespace saccade::hal::cuda
