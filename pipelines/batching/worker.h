// A model's thread: it takes batches, runs the detector and delivers the results.
#pragma once

#include <exception>
#include <set>
#include <thread>

#include "pipelines/batching/dispatcher.h"
#include "runtime/engine/engine.h"

namespace saccade::batching {

/// The GPU that `detector` reads frames on; -1 for the CPU.
int gpu_of(const engine::Engine& detector);

class Worker {
 public:
  using OnResult = Dispatcher::OnResult;
  /// After it, the worker drops every frame.
  using OnFatal = std::function<void(std::exception_ptr)>;

  /// `score` is for `Answer`.
  Worker(const std::string& name, std::shared_ptr<engine::Engine> detector, float score, OnResult on_result,
         OnFatal on_fatal);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Its lanes must have been removed.
  ~Worker();

  /// Waits for the batches in flight, and lets go of the old detector on the caller's thread.
  void swap(std::shared_ptr<engine::Engine> detector, float score);

  Batcher& batcher() { return batcher_; }
  int gpu() const;
  ModelStatus status() const;
  sources::Milliseconds stalled_for() const;

 private:
  using Batch = Batcher::Batch;

  void run();
  void adopt(std::shared_ptr<engine::Engine>& detector);
  void step(bool may_start);
  void submit(Batch batch);
  void deliver_oldest();
  /// For an item whose every region has its result.
  void complete(Batcher::ItemPtr item);
  void answer(Batcher::Item& item);
  void count(const engine::Result& result);
  void report_loss(const Batcher::Item& item, const std::string& cause);
  void abandon(Batch& batch);
  /// Charges the time since the last call to the stage then named, and begins `stage`.
  void enter(double ModelStatus::*stage);

  const OnFatal on_fatal_;
  Batcher batcher_;

  // The thread's own.
  Dispatcher dispatcher_;
  std::shared_ptr<engine::Engine> detector_;
  std::shared_ptr<const std::vector<std::string>> labels_;
  float score_ = 0;
  std::deque<Batch> in_flight_;
  std::set<std::string> overflows_logged_;  ///< The cameras and videos; a line for each frame would flood.
  bool failed_ = false;

  mutable std::mutex mutex_;
  std::condition_variable swapped_;
  std::shared_ptr<engine::Engine>* offered_ = nullptr;
  float offered_score_ = 0;
  bool closing_ = false;
  int gpu_ = -1;
  ModelStatus status_;
  double ModelStatus::*stage_ = &ModelStatus::starved_s;
  sources::SteadyClock::time_point since_ = sources::SteadyClock::now();

  std::thread thread_;
};

}  // namespace saccade::batching
