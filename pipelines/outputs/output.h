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
  ~Output() { stop(nullptr); }

  void start();
  /// Offers the sink what is queued once more, and closes it. What is left goes to the front of the queue of
  /// `successor`, which has yet to start; without one it is lost.
  void stop(Output* successor);

  /// Never waits: a full queue drops its oldest.
  void push(std::shared_ptr<const Message> message);
  /// Waits while the queue is over half full, unless the sink is failing or the service is stopping.
  void wait_for_room();

  bool wants(MessageKind kind) const;
  const OutputSettings& settings() const { return settings_; }
  /// Until `stop`.
  Sink& sink() { return *sink_; }
  OutputStatus status() const;

 private:
  void run();
  void inherit(const Messages& earlier);

  const OutputSettings settings_;
  const std::shared_ptr<health::Account> account_;
  std::unique_ptr<Sink> sink_;
  mutable std::mutex mutex_;
  SteadyCondition changed_;
  Messages queue_;
  std::size_t bytes_ = 0;
  Messages batch_;           ///< Taken from the queue, and not yet dealt with. It is the thread's own,
  std::size_t in_hand_ = 0;  ///< and this is its size.
  bool failing_ = false, stopping_ = false;
  std::thread thread_;
};

}  // namespace saccade::outputs
