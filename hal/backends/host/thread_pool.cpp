#include "hal/backends/host/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <string>
#include <system_error>

#include "saccade/error.h"

namespace saccade::hal::host {
namespace {

/// About what it costs to sleep and be woken.
constexpr std::chrono::microseconds kSpin{100};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// The cores' worth of time that a container is allowed, rounded up; 0 where there is no limit.
std::int64_t quota_in_cores() {
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  std::int64_t quota = 0, period = 0;
  return limit >> quota >> period && quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

}  // namespace

int usable_cores() {
  cpu_set_t allowed;
  std::int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : static_cast<int>(std::thread::hardware_concurrency());
  if (const std::int64_t quota = quota_in_cores(); quota > 0) cores = std::min(cores, quota);
  return std::max(1, static_cast<int>(cores));
}

template <class Condition>
void ThreadPool::Waiter::wait(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kSpin;
  do {
    for (int i = 0; i < 32; ++i, relax())
      if (holds()) return;
  } while (std::chrono::steady_clock::now() < deadline);
  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, holds);
  --sleepers_;
}

void ThreadPool::Waiter::wake() {
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

ThreadPool::ThreadPool(int threads) : shares_(std::max(1, threads)) {
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error& error) {
    stop();
    throw Error("cannot start " + std::to_string(threads) + " threads: " + error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  for_job_.wake();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::dispatch(std::int64_t count, const void* task, Call call) {
  if (count <= 1 || workers_.empty()) {
    for (std::int64_t index = 0; index < count; ++index) call(task, index, 0);
    return;
  }
  const std::lock_guard turn(turn_);
  task_ = task;
  call_ = call;
  unfinished_ = count;
  for (int thread = 0; thread < threads(); ++thread) {
    shares_[thread].end = count * (thread + 1) / threads();
    shares_[thread].left = shares_[thread].end - count * thread / threads();
  }
  ++jobs_;
  for_job_.wake();
  work(0);
  for_finish_.wait([&] { return unfinished_ == 0; });
}

void ThreadPool::work(int thread) {
  // The job is read only while an index of it is held and uncounted, so it cannot be replaced meanwhile.
  std::int64_t done = 0;
  for (int i = 0; i < threads(); ++i) {
    Share& share = shares_[(thread + i) % threads()];
    for (std::int64_t left = share.left; left > 0;) {
      if (!share.left.compare_exchange_weak(left, left - 1)) continue;
      call_(task_, share.end - left, thread);
      ++done;
      left = share.left;
    }
  }
  if (done > 0 && (unfinished_ -= done) == 0) for_finish_.wake();
}

void ThreadPool::serve(int thread) {
  for (std::uint64_t seen = 0;;) {
    for_job_.wait([&] { return jobs_ != seen || stopping_; });
    if (stopping_) return;
    seen = jobs_;
    work(thread);
  }
}

}  // namespace saccade::hal::host
