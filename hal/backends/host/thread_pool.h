// The threads of the backends that run on the processor.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace saccade::hal::host {

/// The cores that this process may use, given its affinity and its control group's quota.
int usable_cores();

/// Each thread starts on its own share of a job, so that it meets the same part of the image in layer after
/// layer, and then helps the others. A job never waits for a thread that has not started on it.
class ThreadPool {
 public:
  /// The caller of `run` is one of the `threads`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  /// Calls `task(index, thread)` for each index below `count`, and waits. `task` must not throw. Jobs from
  /// several callers take turns.
  template <class Task>
  void run(std::int64_t count, const Task& task) {
    dispatch(count, &task, [](const void* erased, std::int64_t index, int thread) {
      (*static_cast<const Task*>(erased))(index, thread);
    });
  }

  /// Calls `task(begin, end, thread)` for ranges that cover `count` and, but for the last, hold at least
  /// `grain`.
  template <class Task>
  void run_ranges(std::int64_t count, std::int64_t grain, const Task& task) {
    const std::int64_t even = (count + kTasksPerThread * threads() - 1) / (kTasksPerThread * threads());
    const std::int64_t size = even > grain ? even : grain > 1 ? grain : 1;
    run((count + size - 1) / size, [&](std::int64_t index, int thread) {
      task(index * size, count - index * size > size ? (index + 1) * size : count, thread);
    });
  }

  /// Enough to even out unequal cores, and few enough to cost nothing.
  static constexpr std::int64_t kTasksPerThread = 16;

 private:
  using Call = void (*)(const void* task, std::int64_t index, int thread);

  struct alignas(64) Share {
    std::atomic<std::int64_t> left{0};  ///< Taking one from it claims the index `end - left`.
    std::int64_t end = 0;
  };

  /// Somewhere to wait for a condition: spinning for the length of a gap between layers, and then asleep.
  class Waiter {
   public:
    template <class Condition>
    void wait(const Condition& holds);
    void wake();

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<int> sleepers_{0};
  };

  void dispatch(std::int64_t count, const void* task, Call call);
  void work(int thread);
  void serve(int thread);
  void stop();

  std::vector<Share> shares_;
  std::mutex turn_;
  const void* task_ = nullptr;
  Call call_ = nullptr;
  std::atomic<std::uint64_t> jobs_{0};
  std::atomic<std::int64_t> unfinished_{0};
  std::atomic<bool> stopping_{false};
  Waiter for_job_, for_finish_;
  std::vector<std::thread> workers_;
};

}  // namespace saccade::hal::host
