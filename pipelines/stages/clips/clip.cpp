#include "pipelines/stages/clips/clip.h"

#include "base/files.h"
#include "base/log.h"
#include "pipelines/stages/clips/media.h"
#include "pipelines/stages/clips/pre_roll.h"
#include "runtime/image/image.h"

namespace saccade::clips {
namespace {

constexpr std::size_t kMaxQueuedBytes = 2 * PreRoll::kMaxBytes;
constexpr double kMeasureEveryMs = 1000;
constexpr double kLargeShare = 0.25;

}  // namespace

Clip::Clip(std::shared_ptr<ClipStore> store, std::string stem, std::optional<Frame> picture)
    : store_(std::move(store)), stem_(std::move(stem)), thread_(&Clip::run, this, std::move(picture)) {}

Clip::~Clip() {
  close();
  thread_.join();
}

void Clip::push(const Packet& packet) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  if (queued_bytes_ + packet.size > kMaxQueuedBytes) {
    log::warn("the clip {} is cut short: the disk cannot keep up", stem_);
    closed_ = true;
  } else {
    queue_.push_back(packet);
    queued_bytes_ += packet.size;
  }
  wake_.notify_one();
}

void Clip::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  wake_.notify_one();
}

std::optional<Packet> Clip::next() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [&] { return closed_ || !queue_.empty(); });
  if (queue_.empty()) return std::nullopt;
  Packet packet = std::move(queue_.front());
  queue_.pop_front();
  queued_bytes_ -= packet.size;
  return packet;
}

void Clip::write_video() {
  std::unique_ptr<Muxer> muxer;
  double measured_ms = 0;
  while (const std::optional<Packet> packet = next()) {
    if (!muxer) muxer = open_muxer(store_->directory() + "/" + stem_ + ".mp4", *packet);
    muxer->write(*packet);
    if (packet->dts_ms - measured_ms < kMeasureEveryMs) continue;
    measured_ms = packet->dts_ms;
    large_ = store_->measure(stem_) > kLargeShare;
  }
  if (muxer) muxer->finish();
}

void Clip::run(std::optional<Frame> picture) {
  try {
    if (picture) write_file(store_->directory() + "/" + stem_ + ".jpg", encode_jpeg(*picture));
    picture.reset();
    write_video();
  } catch (const std::exception& error) {
    log::warn("a clip is lost or cut short: {}", error.what());
    close();
  }
  store_->end(stem_);
  complete_ = true;
}

}  // namespace saccade::clips
