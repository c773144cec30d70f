#include "pipelines/batching/worker.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "runtime/tiling/merge.h"

namespace saccade::batching {

int gpu_of(const engine::Engine& detector) {
  const hal::BackendChoice& choice = detector.backend().choice();
  return choice.gpu ? choice.gpu->index : -1;
}

Worker::Worker(const std::string& name, std::shared_ptr<engine::Engine> detector, float score,
               OnResult on_result, OnFatal on_fatal)
    : on_fatal_(std::move(on_fatal)), dispatcher_(batcher_, std::move(on_result)) {
  status_.name = name;
  offered_score_ = score;
  adopt(detector);
  thread_ = std::thread([this] { run(); });
}

Worker::~Worker() {
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    closing_ = true;
  }
  batcher_.interrupt();
  thread_.join();
}

void Worker::swap(std::shared_ptr<engine::Engine> detector, float score) {
  std::unique_lock<std::mutex> lock(mutex_);
  offered_ = &detector;
  offered_score_ = score;
  batcher_.interrupt();
  swapped_.wait(lock, [&] { return offered_ == nullptr; });
}

int Worker::gpu() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return gpu_;
}

ModelStatus Worker::status() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return status_;
}

sources::Milliseconds Worker::stalled_for() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return stage_ == &ModelStatus::starved_s ? sources::Milliseconds(0) : sources::SteadyClock::now() - since_;
}

void Worker::adopt(std::shared_ptr<engine::Engine>& detector) {
  detector_.swap(detector);
  labels_ = std::make_shared<const std::vector<std::string>>(detector_->model().labels);
  score_ = offered_score_;
  gpu_ = gpu_of(*detector_);
  overflows_logged_.clear();
  status_.batch = detector_->batch();
  batcher_.set_model(status_.batch, engine::input_size_of(detector_->model()));
}

void Worker::run() {
  pthread_setname_np(pthread_self(), "detector");
  for (;;) {
    std::unique_lock<std::mutex> lock(mutex_);
    if (in_flight_.empty() && closing_) return;
    if (in_flight_.empty() && offered_ != nullptr) {
      adopt(*offered_);
      offered_ = nullptr;
      swapped_.notify_all();
    }
    const bool may_start = offered_ == nullptr;
    lock.unlock();
    try {
      step(may_start);
    } catch (...) {
      failed_ = true;
      on_fatal_(std::current_exception());
      for (; !in_flight_.empty(); in_flight_.pop_front()) abandon(in_flight_.front());
      dispatcher_.abandon();
    }
  }
}

/// A second batch hides the GPU's launch time, but only a full one is worth it. On the CPU it would just
/// wait, and a classifier's would overwrite the scores of the first.
void Worker::step(bool may_start) {
  if (!dispatcher_.idle()) {
    enter(&ModelStatus::delivering_s);
    dispatcher_.advance();
  }
  Batch batch;
  if (in_flight_.empty()) {
    enter(&ModelStatus::starved_s);
    batch = batcher_.take(dispatcher_.deadline());
  } else if (may_start && gpu_ >= 0 && detector_->model().head &&
             in_flight_.size() < hal::Executable::kMaxInFlight) {
    batch = batcher_.take_if_full();
  }
  if (failed_)
    abandon(batch);
  else if (!batch.empty())
    submit(std::move(batch));
  else if (!in_flight_.empty())
    deliver_oldest();
}

void Worker::submit(Batch batch) {
  enter(&ModelStatus::detecting_s);
  std::vector<engine::Input> inputs;
  for (const auto& [item, first, count] : batch)
    for (std::size_t i = first; i < first + count; ++i)
      inputs.push_back({{item->result.frame, item->regions[i]}, !item->result.still});
  in_flight_.push_back(std::move(batch));
  if (inputs.empty()) return;
  detector_->submit(inputs);
  const std::lock_guard<std::mutex> lock(mutex_);
  ++status_.batches;
  status_.frames += static_cast<std::int64_t>(inputs.size());
}

void Worker::deliver_oldest() {
  enter(&ModelStatus::detecting_s);
  Batch& batch = in_flight_.front();
  std::vector<engine::Result> results;
  if (std::any_of(batch.begin(), batch.end(), [](const Batcher::Share& share) { return share.count > 0; }))
    results = detector_->collect();
  auto next = results.begin();
  for (Batcher::Share& share : batch) {
    enter(&ModelStatus::delivering_s);
    share.item->found.resize(share.first);  // It may have been begun on the model that this one replaced.
    for (std::size_t i = 0; i < share.count; ++i) share.item->found.push_back(std::move(*next++));
    if (share.is_last()) complete(std::move(share.item));
  }
  in_flight_.pop_front();
}

void Worker::complete(Batcher::ItemPtr item) {
  if (item->request) return answer(*item);
  Batcher::Lane& lane = *item->lane;
  FrameResult& frame = item->result;
  frame.repeated = item->regions.empty();
  if (!frame.repeated) {
    engine::Result result = tiling::merge(item->regions, std::move(item->found));
    count(result);
    if (result.status != engine::Status::ok) {
      report_loss(*item, result.error);
      return batcher_.finish(*item, false);
    }
    lane.last_found = engine::instances_of(std::move(result));
    lane.last_labels = labels_;
  }
  static_cast<Instances&>(frame) = lane.last_found;
  frame.labels = lane.last_labels ? lane.last_labels : labels_;
  dispatcher_.add(std::move(item));
}

void Worker::answer(Batcher::Item& item) {
  for (const engine::Result& result : item.found) {
    count(result);
    if (result.status != engine::Status::ok && overflows_logged_.insert("").second)
      log::error("a crop or a picture has no result, since {}", result.error);
  }
  item.request->settle(Answer{std::move(item.found), labels_, score_, !detector_->model().head});
  batcher_.finish(item, true);
}

void Worker::count(const engine::Result& result) {
  const std::lock_guard<std::mutex> lock(mutex_);
  status_.truncated += result.truncated ? 1 : 0;
  status_.overflowed += result.status == engine::Status::ok ? 0 : 1;
}

/// A live camera can bear to lose a frame. A file goes on too, but ends as failed, since it is not whole.
void Worker::report_loss(const Batcher::Item& item, const std::string& cause) {
  const FrameResult& frame = item.result;
  const std::string& source = frame.file.empty() ? frame.camera : frame.file;
  const std::string place =
      frame.still ? source
                  : fmt::format("{}: frame {}", source, frame.file.empty() ? frame.index : frame.file_index);
  const std::string message = fmt::format("{} has no result, since {}", place, cause);
  if (frame.still || overflows_logged_.insert(source).second) log::error("{}", message);
  if (!frame.live) item.lane->meter->update([&](CameraStatus& status) { status.error = message; });
}

void Worker::abandon(Batch& batch) {
  for (const Batcher::Share& share : batch)
    if (share.item && share.is_last()) batcher_.finish(*share.item, false);
}

void Worker::enter(double ModelStatus::*stage) {
  const sources::SteadyClock::time_point now = sources::SteadyClock::now();
  const std::lock_guard<std::mutex> lock(mutex_);
  status_.*stage_ += std::chrono::duration<double>(now - since_).count();
  stage_ = stage;
  since_ = now;
}

}  // namespace saccade::batching
