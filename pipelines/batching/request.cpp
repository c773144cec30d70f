#include "pipelines/batching/request.h"

#include <utility>

namespace saccade::batching {

bool Request::settled() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return settled_;
}

const Answer* Request::answer() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return answer_ ? &*answer_ : nullptr;
}

const Answer* Request::wait_until(sources::SteadyClock::time_point deadline) const {
  std::unique_lock<std::mutex> lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return settled_; });
  return answer_ ? &*answer_ : nullptr;
}

void Request::on_settled(std::function<void()> notify) {
  const std::lock_guard<std::mutex> lock(mutex_);
  notify_ = std::move(notify);
}

void Request::settle(std::optional<Answer> answer) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (std::exchange(settled_, true)) return;
  answer_ = std::move(answer);
  changed_.notify_all();
  if (notify_) notify_();
}

}  // namespace saccade::batching
