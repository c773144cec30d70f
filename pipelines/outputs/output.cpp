#include "pipelines/outputs/output.h"

#include <pthread.h>

#include <utility>

#include "base/log.h"
#include "pipelines/core/stop.h"

namespace saccade::outputs {

constexpr std::chrono::milliseconds kIdleTime{250};
constexpr std::chrono::milliseconds kResendTime{500};
/// How long stopping waits for one call to a disk.
constexpr std::chrono::milliseconds kStuckTime{1500};

Output::Output(OutputSettings settings, const SinkContext& context)
    : settings_(std::move(settings)),
      alarms_(context.alarms),
      account_(context.account),
      sink_(settings_.open(context)) {}

Output::~Output() {
  stop(nullptr);
  if (thread_.joinable()) thread_.join();
}

void Output::start() {
  const std::lock_guard lock(mutex_);
  if (thread_.joinable()) return;
  thread_ = std::thread([this] { run(); });
  running_ = thread_.get_id();
}

void Output::stop(Output* successor) {
  std::unique_lock lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  sink_->hurry();
  changed_.notify_all();
  const auto ended = [&] { return running_ == std::thread::id(); };
  while (!abandoned_ && !changed_.wait_for(lock, kIdleTime, ended))
    abandoned_ = has_waited_for_disk(kStuckTime);

  Messages left;
  std::unique_ptr<Sink> closing;
  if (!abandoned_) {
    left.swap(batch_);
    closing = std::move(sink_);
  } else if (successor != nullptr && successor->settings_.path != settings_.path) {
    left = batch_;
    account_->accept(static_cast<std::int64_t>(left.size()));
    copied_ = true;
  }
  if (abandoned_) log::warn("output {}: its disk does not answer, so it is not waited for", settings_.name);
  left.insert(left.end(), queue_.begin(), queue_.end());
  queue_.clear();
  lock.unlock();
  pass_on(left, successor);
}

bool Output::has_ended() const {
  const std::lock_guard lock(mutex_);
  return running_ == std::thread::id();
}

void Output::give_up() {
  const std::lock_guard lock(mutex_);
  settle_batch();
}

/// The batch of a thread that was not waited for has nowhere left to go.
void Output::settle_batch() {
  const Messages left = std::exchange(batch_, {});
  if (copied_)
    account_->hand_over(static_cast<std::int64_t>(left.size()));
  else
    pass_on(left, nullptr);
}

void Output::pass_on(const Messages& left, Output* successor) {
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

bool Output::has_waited_for_disk(std::chrono::milliseconds limit) const {
  return alarms_.disk_wait_of(running_) > limit;
}

bool Output::is_stuck() const {
  const std::lock_guard lock(mutex_);
  return has_waited_for_disk(kStuckTime);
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
    return bytes_ < kQueueBytes / 2 || failing_ || stopping_ || stop_requested() ||
           has_waited_for_disk(health::kDiskPatience);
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
  status.queued = static_cast<std::int64_t>(queue_.size() + batch_.size());
  if (sink_) sink_->report(status);
  if (has_waited_for_disk(health::kDiskPatience)) {
    status.up = false;
    status.error = "the disk does not answer";
  }
  return status;
}

void Output::run() {
  pthread_setname_np(pthread_self(), "output");
  Messages offered;  // The same as `batch_`, which others may read while the sink is at work.
  std::unique_lock lock(mutex_);
  for (bool last = false; !last;) {
    changed_.wait_for(lock, failing_ ? kResendTime : kIdleTime,
                      [&] { return stopping_ || (!failing_ && queue_.size() + batch_.size() > 0); });
    const bool stopping = stopping_;
    if (batch_.empty()) {
      batch_.swap(queue_);
      bytes_ = 0;
      changed_.notify_all();
    }
    if (offered.empty()) offered = batch_;
    const std::size_t count = offered.size();
    const auto next_batch = std::chrono::steady_clock::now() + sink_->batch_interval();
    lock.unlock();
    sink_->write(offered);
    lock.lock();
    while (batch_.size() > offered.size()) batch_.pop_front();
    failing_ = count > 0 && offered.size() == count;
    if (failing_) changed_.notify_all();
    last = (stopping && (failing_ || queue_.size() + batch_.size() == 0)) || (abandoned_ && batch_.empty());
    if (count > 0 && batch_.empty())
      changed_.wait_for(lock, next_batch - std::chrono::steady_clock::now(), [&] { return stopping_; });
  }
  lock.unlock();
  sink_->close();
  lock.lock();
  if (abandoned_) settle_batch();
  running_ = {};
  changed_.notify_all();
}

}  // namespace saccade::outputs
