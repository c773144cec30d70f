#include "pipelines/stages/clips/clip.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "base/files.h"
#include "pipelines/health/disk.h"
#include "pipelines/stages/clips/media.h"
#include "runtime/image/image.h"

namespace saccade::clips {
namespace {

constexpr double kMeasureEveryMs = 1000;
constexpr double kLargeShare = 0.25;

}  // namespace

Clip::Clip(Destination destination, std::string stem, bool video, std::optional<Frame> picture,
           Backlog& backlog, health::Alarms& alarms)
    : destination_(std::move(destination)),
      stem_(std::move(stem)),
      video_(video),
      picture_(std::move(picture)),
      backlog_(backlog),
      alarms_(alarms),
      video_due_(video),
      snapshot_due_(picture_.has_value()) {}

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

bool Clip::stalled() const { return !complete_ && (overdue_ || disk_wait_.longer_than(kDiskPatience)); }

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

void Clip::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

void Clip::give_up(health::Loss reason) {
  if (video_due_.exchange(false)) destination_.videos->drop(reason);
  if (snapshot_due_.exchange(false)) destination_.snapshots->drop(reason);
  const std::lock_guard lock(mutex_);
  closed_ = failed_ = true;
  for (; !queue_.empty(); queue_.pop_front())
    backlog_.queued -= static_cast<std::int64_t>(queue_.front().size);
  changed_.notify_all();
}

std::optional<Packet> Clip::next() {
  disk_wait_.end();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return closed_ || !queue_.empty(); });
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
    if (snapshot_due_) write_snapshot();
    picture_.reset();
    if (file) write_video(std::move(file));
  } catch (const std::exception& error) {
    const std::optional<health::DiskSpace> space = health::disk_space(store.directory());
    alarms_.pulse(space && space->full() ? health::Alarm::disk_full : health::Alarm::write_failed,
                  error.what());
    give_up(health::Loss::write_failed);
  }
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

void Clip::write_snapshot() {
  write_file(path(".jpg"), encode_jpeg(*picture_));
  destination_.store->measure(stem_);
  if (snapshot_due_.exchange(false)) destination_.snapshots->deliver();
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
