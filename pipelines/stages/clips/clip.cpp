#include "pipelines/stages/clips/clip.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "base/files.h"
#include "pipelines/drawing/annotate.h"
#include "pipelines/health/disk.h"
#include "pipelines/stages/clips/media.h"
#include "runtime/image/image.h"

namespace saccade::clips {
namespace {

constexpr double kMeasureEveryMs = 1000;
constexpr double kLargeShare = 0.25;
/// What a file lets one clip fall behind by.
constexpr std::size_t kSnapshotsAhead = 2;

}  // namespace

Clip::Clip(Destination destination, std::string stem, bool video, std::optional<Snapshot> first,
           Backlog& backlog, health::Alarms& alarms)
    : destination_(std::move(destination)),
      stem_(std::move(stem)),
      video_(video),
      backlog_(backlog),
      alarms_(alarms),
      video_due_(video) {
  if (!first) return;
  first->stem = stem_;
  backlog_.pictures += snapshots_.emplace_back(std::move(*first)).bytes;
}

std::string Clip::path(const char* extension) const {
  return destination_.store->directory() + "/" + stem_ + extension;
}

bool Clip::await_opening(std::chrono::seconds patience) {
  std::unique_lock lock(mutex_);
  if (changed_.wait_for(lock, patience, [&] { return opened_ || failed_; })) return !failed_;
  lock.unlock();
  overdue_ = true;
  give_up(health::Loss::write_failed);
  return false;
}

bool Clip::stalled() const {
  return !complete_ && (overdue_ || disk_wait_.longer_than(health::kDiskPatience));
}

void Clip::push(const Packet& packet) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  const auto size = static_cast<std::int64_t>(packet.size);
  if (backlog_.queued + size <= Backlog::kLimit + backlog_.pre_rolls) {
    queue_.push_back(packet);
    backlog_.queued += size;
  } else {
    closed_ = failed_ = true;
    if (video_due_.exchange(false)) destination_.videos->drop(health::Loss::queue_full);
  }
  changed_.notify_all();
}

std::string Clip::add(Snapshot snapshot) {
  destination_.snapshots->accept();
  std::unique_lock lock(mutex_);
  if (!snapshot.view.live)
    changed_.wait_for(lock, health::kDiskPatience, [&] { return snapshots_.size() < kSnapshotsAhead; });
  if (closed_ || backlog_.pictures + snapshot.bytes > Backlog::kLimit) {
    destination_.snapshots->drop(failed_ ? health::Loss::write_failed : health::Loss::queue_full);
    return "";
  }
  snapshot.stem = destination_.store->begin(snapshot.view.camera, snapshot.view.time);
  backlog_.pictures += snapshot.bytes;
  changed_.notify_all();
  return snapshots_.emplace_back(std::move(snapshot)).stem;
}

void Clip::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

void Clip::give_up(health::Loss reason) {
  if (video_due_.exchange(false)) destination_.videos->drop(reason);
  const std::lock_guard lock(mutex_);
  drop_snapshots(reason);
  closed_ = failed_ = true;
  for (; !queue_.empty(); queue_.pop_front())
    backlog_.queued -= static_cast<std::int64_t>(queue_.front().size);
  changed_.notify_all();
}

void Clip::drop_snapshots(health::Loss reason) {
  for (; !snapshots_.empty(); snapshots_.pop_front()) {
    destination_.snapshots->drop(reason);
    backlog_.pictures -= snapshots_.front().bytes;
    if (snapshots_.front().stem != stem_) unwritten_.push_back(snapshots_.front().stem);
  }
}

/// Writes the snapshots that come meanwhile.
std::optional<Packet> Clip::next() {
  std::unique_lock lock(mutex_);
  do {
    disk_wait_.end();
    changed_.wait(lock, [&] { return closed_ || !queue_.empty() || !snapshots_.empty(); });
    write_snapshots(lock);
  } while (!closed_ && queue_.empty());
  disk_wait_.begin();
  if (queue_.empty()) return std::nullopt;
  Packet packet = std::move(queue_.front());
  queue_.pop_front();
  backlog_.queued -= static_cast<std::int64_t>(packet.size);
  return packet;
}

void Clip::write() {
  ClipStore& store = *destination_.store;
  disk_wait_.begin();
  try {
    Descriptor file = open_files();
    if (file) write_video(std::move(file));
    while (next()) continue;
  } catch (const std::exception& error) {
    const std::optional<health::DiskSpace> space = health::disk_space(store.directory());
    alarms_.pulse(space && space->full() ? health::Alarm::disk_full : health::Alarm::write_failed,
                  error.what());
    give_up(health::Loss::write_failed);
  }
  std::unique_lock lock(mutex_);
  const std::vector<std::string> unwritten = std::move(unwritten_);
  lock.unlock();
  for (const std::string& stem : unwritten) store.end(stem);
  store.end(stem_);
  complete_ = true;
}

Descriptor Clip::open_files() {
  ClipStore& store = *destination_.store;
  store.make_room();
  if (const int error = store.check_folder())
    throw Error(fmt::format("{}: {}", store.directory(), std::strerror(error)));
  Descriptor file;
  if (video_) {
    file = Descriptor(open(path(".mp4").c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file) throw Error(fmt::format("{}: {}", path(".mp4"), std::strerror(errno)));
  }
  const std::lock_guard lock(mutex_);
  opened_ = true;
  changed_.notify_all();
  return file;
}

void Clip::write_snapshots(std::unique_lock<std::mutex>& lock) {
  ClipStore& store = *destination_.store;
  while (!snapshots_.empty()) {
    const Snapshot snapshot = snapshots_.front();
    lock.unlock();
    disk_wait_.begin();
    const Frame& small = snapshot.view.frame;
    store.make_room();
    write_file(store.directory() + "/" + snapshot.stem + ".jpg",
               encode_jpeg(to_frame(drawing::annotate(snapshot.view, small.width, small.height))));
    if (snapshot.stem == stem_)
      store.measure(stem_);
    else
      store.end(snapshot.stem);
    lock.lock();
    if (snapshots_.empty()) return;  // It was given up meanwhile.
    snapshots_.pop_front();
    backlog_.pictures -= snapshot.bytes;
    destination_.snapshots->deliver();
    changed_.notify_all();
  }
}

void Clip::write_video(Descriptor file) {
  std::optional<Packet> packet = next();
  if (!packet) return give_up(health::Loss::no_video);
  std::unique_ptr<Muxer> muxer = open_muxer(std::move(file), *packet);
  for (double measured_ms = packet->dts_ms; packet; packet = next()) {
    muxer->write(*packet);
    if (packet->dts_ms - measured_ms < kMeasureEveryMs) continue;
    measured_ms = packet->dts_ms;
    measure();
  }
  muxer->finish();
  muxer.reset();
  measure();
  if (video_due_.exchange(false)) destination_.videos->deliver();
}

void Clip::measure() {
  ClipStore& store = *destination_.store;
  if (store.find(stem_ + ".mp4").empty()) throw Error(path(".mp4") + ": removed while it was being written");
  large_ = store.measure(stem_) > kLargeShare;
  store.make_room();
}

}  // namespace saccade::clips
