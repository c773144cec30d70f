#include "pipelines/outputs/output.h"

#include <pthread.h>

#include <utility>

#include "base/log.h"
#include "pipelines/core/stop.h"

namespace saccade::outputs {

constexpr std::chrono::milliseconds kIdleTime{250};
constexpr std::chrono::milliseconds kResendTime{500};

Output::Output(OutputSettings settings, const SinkContext& context)
    : settings_(std::move(settings)), account_(context.account), sink_(settings_.open(context)) {}

void Output::start() {
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
}

void Output::stop(Output* successor) {
  std::unique_lock lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  lock.unlock();
  sink_->hurry();
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();

  lock.lock();
  const std::unique_ptr<Sink> closing = std::move(sink_);
  Messages left = std::exchange(batch_, {});
  left.insert(left.end(), queue_.begin(), queue_.end());
  queue_.clear();
  in_hand_ = 0;
  lock.unlock();
  if (left.empty()) return;
  const auto count = static_cast<std::int64_t>(left.size());
  if (successor != nullptr) {
    account_->hand_over(count);
    successor->inherit(left);
  } else {
    log::error("output {}: {} messages could not be written", settings_.name, count);
    account_->drop(health::Loss::closed, count);
  }
}

/// The newest go into the queue, as far as it has room, and the rest make the first batch.
void Output::inherit(const Messages& earlier) {
  account_->accept(static_cast<std::int64_t>(earlier.size()));
  const std::lock_guard lock(mutex_);
  auto older = earlier.end();
  while (older != earlier.begin() && bytes_ + footprint_of(**(older - 1)) <= kQueueBytes) {
    queue_.push_front(*--older);
    bytes_ += footprint_of(*queue_.front());
  }
  batch_.insert(batch_.begin(), earlier.begin(), older);
  in_hand_ = batch_.size();
}

void Output::push(std::shared_ptr<const Message> message) {
  account_->accept();
  std::unique_lock lock(mutex_);
  bytes_ += footprint_of(*message);
  queue_.push_back(std::move(message));
  std::int64_t dropped = 0;
  for (; bytes_ > kQueueBytes && queue_.size() > 1; ++dropped) {
    bytes_ -= footprint_of(*queue_.front());
    queue_.pop_front();
  }
  lock.unlock();
  changed_.notify_all();
  account_->drop(health::Loss::queue_full, dropped);
}

void Output::wait_for_room() {
  const auto may_go_on = [&] {
    return bytes_ < kQueueBytes / 2 || failing_ || stopping_ || stop_requested();
  };
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, kIdleTime, may_go_on)) continue;
}

bool Output::wants(MessageKind kind) const {
  return settings_.send != (kind == MessageKind::event ? Send::frames : Send::events);
}

OutputStatus Output::status() const {
  OutputStatus status{settings_.name, settings_.type};
  const health::AccountStatus account = account_->status();
  status.sent = account.delivered;
  status.dropped = account.all_dropped();
  const std::lock_guard lock(mutex_);
  status.queued = static_cast<std::int64_t>(queue_.size() + in_hand_);
  if (sink_) sink_->report(status);
  return status;
}

void Output::run() {
  pthread_setname_np(pthread_self(), "output");
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    changed_.wait_for(lock, failing_ ? kResendTime : kIdleTime,
                      [&] { return stopping_ || (!failing_ && queue_.size() + in_hand_ > 0); });
    const bool stopping = stopping_;
    if (batch_.empty()) {
      batch_.swap(queue_);
      bytes_ = 0;
      in_hand_ = batch_.size();
      changed_.notify_all();
    }
    const bool had_some = !batch_.empty();
    const auto next_batch = std::chrono::steady_clock::now() + sink_->batch_interval();
    lock.unlock();
    sink_->write(batch_);
    lock.lock();
    failing_ = !batch_.empty() && batch_.size() == in_hand_;
    in_hand_ = batch_.size();
    if (failing_) changed_.notify_all();
    last = stopping && (failing_ || queue_.size() + in_hand_ == 0);
    if (had_some && batch_.empty())
      changed_.wait_for(lock, next_batch - std::chrono::steady_clock::now(), [&] { return stopping_; });
  }
}

}  // namespace saccade::outputs
