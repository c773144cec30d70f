// An output: a bounded queue and a thread in front of a sink, so that no sink can slow a camera.
#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "base/steady_condition.h"
#include "pipelines/outputs/sink.h"

namespace saccade::outputs {

class Output {
 public:
  /// It queues at once, and writes from `start` on.
  Output(OutputSettings settings, const SinkContext& context);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  /// It waits for the thread, however long that takes.
  ~Output();

  void start();
  /// Offers the sink what is queued once more, and closes it. What is left goes to the front of the queue of
  /// `successor`, which has yet to start; without one it is lost.
  ///
  /// It does not wait for a disk that has hung. The thread then keeps what it was writing, and `has_ended`
  /// says when it is free. A successor with another file gets those messages too.
  void stop(Output* successor);
  bool has_ended() const;
  /// For a thread that is not going to end: counts what it keeps as lost.
  void give_up();

  /// Never waits: a full queue drops its oldest.
  void push(std::shared_ptr<const Message> message);
  /// Waits while the queue is over half full, unless the sink is failing or the service is stopping.
  void wait_for_room();

  bool wants(MessageKind kind) const;
  const OutputSettings& settings() const { return settings_; }
  /// Until `stop`.
  Sink& sink() { return *sink_; }
  OutputStatus status() const;
  /// Its thread has been in one call to a disk for longer than a reload would wait.
  bool is_stuck() const;

 private:
  void run();
  void inherit(const Messages& earlier);
  void pass_on(const Messages& left, Output* successor);
  // These two need the lock.
  bool has_waited_for_disk(std::chrono::milliseconds limit) const;
  void settle_batch();

  const OutputSettings settings_;
  const health::Alarms& alarms_;
  const std::shared_ptr<health::Account> account_;
  std::unique_ptr<Sink> sink_;
  mutable std::mutex mutex_;
  SteadyCondition changed_;
  Messages queue_;
  std::size_t bytes_ = 0;
  Messages batch_;       ///< Taken from the queue, and not yet dealt with.
  bool copied_ = false;  ///< A successor has `batch_` too.
  bool failing_ = false, stopping_ = false;
  bool abandoned_ = false;   ///< `stop` did not wait.
  std::thread::id running_;  ///< The thread's, until it ends.
  std::thread thread_;
};

}  // namespace saccade::outputs
