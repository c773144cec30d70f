// An output: a bounded queue and a thread in front of a sink, so that no sink can slow a camera.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "pipelines/outputs/message.h"
#include "pipelines/outputs/settings.h"

namespace saccade::config {
struct Config;
}

namespace saccade::outputs {

struct OutputStatus {
  std::string name;
  OutputType type = OutputType::jsonl;
  bool up = true;
  std::string error;         ///< Why it is not up. It holds no secret.
  std::int64_t sent = 0;     ///< Written, or acknowledged by the receiver.
  std::int64_t dropped = 0;  ///< Lost to a full queue or outbox, or refused by the receiver.
  std::int64_t queued = 0;   ///< In memory, ahead of the sink.
  std::int64_t outbox = 0;   ///< Awaiting delivery.
};

/// Making one does not touch its destination, since the sink that it replaces may still be using that.
class Sink {
 public:
  virtual ~Sink() = default;

  /// On the output's thread, at least every second. Removes from `batch` what it has dealt with; the rest is
  /// offered again later. It does not throw.
  virtual void write(Messages& batch) = 0;

  /// These come from other threads. After `hurry`, `write` no longer waits for a reader.
  virtual void hurry() {}
  virtual void describe(const config::Config&) {}
  virtual void report(OutputStatus& status) const = 0;
};

class Output {
 public:
  /// It queues at once, and writes from `start` on.
  Output(OutputSettings settings, std::unique_ptr<Sink> sink);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() { stop(); }

  void start();
  /// Offers the sink what is queued once more, and closes it. Returns how many messages were left over.
  std::int64_t stop();

  /// Never waits: a full queue drops its oldest.
  void push(std::shared_ptr<const Message> message);
  /// Waits while the queue is over half full, unless the sink is failing.
  void wait_for_room();

  bool wants(Message::Kind kind) const;
  const OutputSettings& settings() const { return settings_; }
  void describe(const config::Config& config) { sink_->describe(config); }
  OutputStatus status() const;

 private:
  void run();

  const OutputSettings settings_;
  std::unique_ptr<Sink> sink_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Messages queue_;
  std::size_t bytes_ = 0;
  std::size_t in_hand_ = 0;  ///< Taken from the queue, and not yet dealt with.
  std::int64_t dropped_ = 0;
  bool failing_ = false, stopping_ = false;
  std::thread thread_;
};

}  // namespace saccade::outputs
