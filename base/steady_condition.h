// A condition variable whose timeouts do not follow the wall clock.
#pragma once

#include <pthread.h>

#include <chrono>
#include <mutex>

namespace saccade {

/// Before GCC 10, std::condition_variable times out by the wall clock, so setting that back prolongs a wait.
class SteadyCondition {
 public:
  SteadyCondition() {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&condition_, &attributes);
    pthread_condattr_destroy(&attributes);
  }
  SteadyCondition(const SteadyCondition&) = delete;
  SteadyCondition& operator=(const SteadyCondition&) = delete;
  ~SteadyCondition() { pthread_cond_destroy(&condition_); }

  void notify_all() { pthread_cond_broadcast(&condition_); }

  template <class Predicate>
  void wait(std::unique_lock<std::mutex>& lock, Predicate holds) {
    while (!holds()) pthread_cond_wait(&condition_, lock.mutex()->native_handle());
  }

  /// Returns whether it holds.
  template <class Predicate>
  bool wait_for(std::unique_lock<std::mutex>& lock, std::chrono::nanoseconds timeout, Predicate holds) {
    const std::chrono::nanoseconds end = std::chrono::steady_clock::now().time_since_epoch() + timeout;
    const timespec deadline{end / std::chrono::seconds(1), (end % std::chrono::seconds(1)).count()};
    while (!holds())
      if (pthread_cond_timedwait(&condition_, lock.mutex()->native_handle(), &deadline) != 0) return holds();
    return true;
  }

 private:
  pthread_cond_t condition_;
};

}  // namespace saccade
