#include "pipelines/stages/clips/writer.h"

#include <pthread.h>

#include <algorithm>
#include <system_error>

namespace saccade::clips {

/// How long a live camera waits for a clip's file to be made.
constexpr std::chrono::seconds kLivePatience{1};
/// Clips that have all their video, and are still being written.
constexpr int kMaxFinishing = 64;

ClipWriter::~ClipWriter() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  lock.unlock();
  for (Job& job : jobs_) job.clip->close();
  for (Job& job : jobs_) job.thread.join();
  if (housekeeper_.joinable()) housekeeper_.join();
}

void ClipWriter::set_store(std::shared_ptr<ClipStore> store) {
  const std::lock_guard lock(mutex_);
  if (store && !housekeeper_.joinable()) housekeeper_ = std::thread([this] { look_after_folder(); });
  destination_ =
      store ? Destination{std::move(store), ledger_.open("clips"), ledger_.open("snapshots")} : Destination{};
}

std::shared_ptr<ClipStore> ClipWriter::store() const {
  const std::lock_guard lock(mutex_);
  return destination_.store;
}

std::shared_ptr<Clip> ClipWriter::begin(Request request) {
  std::unique_lock lock(mutex_);
  if (!destination_.store) return nullptr;
  if (request.video || request.video_is_missing) destination_.videos->accept();
  if (request.video_is_missing) destination_.videos->drop(health::Loss::no_video);
  if (request.picture) destination_.snapshots->accept();
  if (!request.video && !request.picture) return nullptr;

  reap();
  std::optional<health::Loss> refusal = reason_to_refuse();
  const std::string stem = refusal ? "" : destination_.store->begin(request.camera, request.time);
  auto clip = std::make_shared<Clip>(destination_, stem, request.video, std::move(request.picture), backlog_,
                                     ledger_.alarms());
  try {
    if (!refusal) jobs_.push_back({clip, std::thread([clip] { clip->write(); })});
  } catch (const std::system_error&) {
    refusal = health::Loss::write_failed;
  }
  lock.unlock();
  if (refusal) clip->give_up(*refusal);
  return clip->await_opening(request.live ? kLivePatience : health::kDiskPatience) ? clip : nullptr;
}

void ClipWriter::tick() {
  const std::lock_guard lock(mutex_);
  reap();
  for (const Job& job :
       jobs_)  // Clips on a disk that has been given up must not use up the next one's bound.
    if (job.clip->store() != destination_.store.get() && job.clip->stalled())
      job.clip->give_up(health::Loss::write_failed);
  if (disk_has_hung())
    hang_.raise(health::Alarm::write_failed, destination_.store->directory() + ": the disk does not answer");
  else
    hang_.clear();
}

bool ClipWriter::drain() {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    const std::lock_guard lock(mutex_);
    reap();
    for (const Job& job : jobs_) job.clip->close();
    if (std::all_of(jobs_.begin(), jobs_.end(), [](const Job& job) { return job.clip->stalled(); })) {
      for (const Job& job : jobs_) job.clip->give_up(health::Loss::write_failed);
      return jobs_.empty();
    }
  }
}

void ClipWriter::reap() {
  jobs_.remove_if([](Job& job) {
    if (job.clip->complete()) job.thread.join();
    return !job.thread.joinable();
  });
}

bool ClipWriter::disk_has_hung() const {
  return std::any_of(jobs_.begin(), jobs_.end(), [&](const Job& job) {
    return job.clip->store() == destination_.store.get() && job.clip->stalled();
  });
}

std::optional<health::Loss> ClipWriter::reason_to_refuse() const {
  if (disk_has_hung()) return health::Loss::write_failed;
  const auto finishing =
      std::count_if(jobs_.begin(), jobs_.end(), [](const Job& job) { return job.clip->closed(); });
  if (finishing >= kMaxFinishing) return health::Loss::queue_full;
  return std::nullopt;
}

/// Returns why the folder cannot be written, as an errno, or 0.
static int tidy(ClipStore& store, health::Alarms& alarms) {
  const health::DiskCall call(alarms, store.directory());
  store.prune();
  return store.check_folder();
}

/// So that a folder that cannot be written is known of, and made again, before an event needs it.
void ClipWriter::look_after_folder() {
  pthread_setname_np(pthread_self(), "clips");
  health::Fault fault(ledger_.alarms());
  std::unique_lock lock(mutex_);
  do {
    const std::shared_ptr<ClipStore> store = destination_.store;
    lock.unlock();
    if (const int error = store ? tidy(*store, ledger_.alarms()) : 0)
      fault.raise_for_write(store->directory(), error);
    else
      fault.clear();
    lock.lock();
  } while (!changed_.wait_for(lock, std::chrono::seconds(1), [&] { return stopping_; }));
}

}  // namespace saccade::clips
