#include "pipelines/outputs/output.h"

#include <pthread.h>

#include "base/log.h"

namespace saccade::outputs {

constexpr std::chrono::milliseconds kIdleTime{250};
constexpr std::chrono::milliseconds kResendTime{500};

Output::Output(OutputSettings settings, std::unique_ptr<Sink> sink)
    : settings_(std::move(settings)), sink_(std::move(sink)) {}

void Output::start() {
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
}

std::int64_t Output::stop() {
  std::unique_lock<std::mutex> lock(mutex_);
  if (stopping_) return 0;
  stopping_ = true;
  lock.unlock();
  sink_->hurry();
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();

  lock.lock();
  const std::unique_ptr<Sink> closing = std::move(sink_);
  const auto left = static_cast<std::int64_t>(queue_.size() + in_hand_);
  lock.unlock();
  if (left > 0) log::error("output {}: {} messages could not be written", settings_.name, left);
  return left;
}

void Output::push(std::shared_ptr<const Message> message) {
  std::unique_lock<std::mutex> lock(mutex_);
  const bool first_loss = dropped_ == 0;
  bytes_ += message->footprint();
  queue_.push_back(std::move(message));
  for (; bytes_ > kQueueBytes && queue_.size() > 1; ++dropped_) {
    bytes_ -= queue_.front()->footprint();
    queue_.pop_front();
  }
  const bool warn = first_loss && dropped_ > 0;
  lock.unlock();
  changed_.notify_all();
  if (warn) log::warn("output {}: its queue is full, so the oldest messages are dropped", settings_.name);
}

void Output::wait_for_room() {
  std::unique_lock<std::mutex> lock(mutex_);
  changed_.wait(lock, [&] { return bytes_ < kQueueBytes / 2 || failing_ || stopping_; });
}

bool Output::wants(Message::Kind kind) const {
  return settings_.send != (kind == Message::Kind::event ? Send::frames : Send::events);
}

OutputStatus Output::status() const {
  OutputStatus status{settings_.name, settings_.type};
  const std::lock_guard<std::mutex> lock(mutex_);
  status.dropped = dropped_;
  status.queued = static_cast<std::int64_t>(queue_.size() + in_hand_);
  if (sink_) sink_->report(status);
  return status;
}

void Output::run() {
  pthread_setname_np(pthread_self(), "output");
  Messages batch;
  std::unique_lock<std::mutex> lock(mutex_);
  for (bool last = false; !last;) {
    changed_.wait_for(lock, failing_ ? kResendTime : kIdleTime,
                      [&] { return stopping_ || (!failing_ && !queue_.empty()); });
    const bool stopping = stopping_;
    if (batch.empty()) {
      batch.swap(queue_);
      bytes_ = 0;
      in_hand_ = batch.size();
      changed_.notify_all();
    }
    lock.unlock();
    sink_->write(batch);
    lock.lock();
    in_hand_ = batch.size();
    failing_ = !batch.empty();
    if (failing_) changed_.notify_all();
    last = stopping && (failing_ || queue_.empty());
  }
}

}  // namespace saccade::outputs
