#include "pipelines/service/change_queue.h"

#include <algorithm>
#include <utility>

namespace saccade::service {

/// A reload may be reading its models.
constexpr std::chrono::seconds kLongestQueueing{30};

void ChangeQueue::submit(std::string summary, Edit edit) {
  const auto change = std::make_shared<Change>(Change{std::move(summary), std::move(edit)});
  const auto is_over = [&] { return change->done || !open_; };
  std::unique_lock lock(mutex_);
  waiting_.push_back(change);
  changed_.wait_for(lock, kLongestQueueing, is_over);
  if (const auto place = std::find(waiting_.begin(), waiting_.end(), change); place != waiting_.end()) {
    waiting_.erase(place);
    throw Unavailable("the service is reloading or stopping, and nothing was changed");
  }
  changed_.wait(lock, is_over);
  if (!change->done)
    throw Unavailable("the service is stopping; its next start will show whether this was saved");
  if (change->failure) std::rethrow_exception(change->failure);
}

std::shared_ptr<ChangeQueue::Change> ChangeQueue::take() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) return nullptr;
  std::shared_ptr<Change> change = std::move(waiting_.front());
  waiting_.pop_front();
  return change;
}

void ChangeQueue::finish(Change& change, std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  change.done = true;
  change.failure = std::move(failure);
  changed_.notify_all();
}

void ChangeQueue::set_open(bool open) {
  const std::lock_guard lock(mutex_);
  open_ = open;
  changed_.notify_all();
}

std::shared_ptr<const config::Document> ChangeQueue::document() const {
  const std::lock_guard lock(mutex_);
  return document_;
}

void ChangeQueue::set_document(std::shared_ptr<const config::Document> document) {
  const std::lock_guard lock(mutex_);
  document_ = std::move(document);
}

}  // namespace saccade::service
