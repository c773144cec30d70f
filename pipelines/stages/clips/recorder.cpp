#include "pipelines/stages/clips/recorder.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "pipelines/core/thumbnail.h"

namespace saccade::clips {
namespace {

/// How much older than its frame an event can be: the tracker waits before it gives an object up.
constexpr double kLatenessMs = 3000;
constexpr double kLongestClipMs = 300'000;
constexpr int kSnapshotSide = 1280;
// A raw camera is encoded all the time, for the sake of the pre-roll, so it is kept cheap.
constexpr int kEncodedSide = 960;
constexpr double kEncodedIntervalMs = 1000.0 / 15;

double count_ms(std::chrono::duration<double, std::milli> duration) { return duration.count(); }

}  // namespace

void Recorder::configure(const ClipSettings& settings, std::shared_ptr<ClipStore> store, bool own_stream) {
  own_stream_ = own_stream;
  if (!store) encoder_.reset();
  const std::lock_guard lock(mutex_);
  if (store != store_) close();
  if (!store) pre_roll_.clear();
  settings_ = settings;
  store_ = std::move(store);
}

void Recorder::on_packet(const Packet& packet) {
  const std::lock_guard lock(mutex_);
  if (!store_) return;
  if (packet.caps != offered_caps_) {
    offered_caps_ = packet.caps;
    has_packets_ = packet.caps && can_mux(*packet.caps);
  }
  if (has_packets_) take(packet);
}

void Recorder::on_frame(const FrameResult& frame, std::vector<rules::Event>& events) {
  if (!store_) return;
  if (has_packets_ || own_stream_)
    encoder_.reset();
  else if (!frame.still && !no_encoder_)
    encode(frame);
  now_ = frame.time;
  {
    const std::lock_guard lock(mutex_);
    now_ms_ = frame.pts_ms;
  }
  mark(events, &frame);
  const std::lock_guard lock(mutex_);
  // Until then, a new event's pre-roll would reach back into this clip.
  if (now_ms_ > current_.end_ms + count_ms(settings_.before)) close();
  pre_roll_.forget_before(now_ms_ - count_ms(settings_.before) - kLatenessMs);
}

void Recorder::finish(std::vector<rules::Event>& events) {
  if (!store_) return;
  if (encoder_) take_encoded(encoder_->finish());
  mark(events, nullptr);
  encoder_.reset();
  next_encoded_ms_ = 0;
  const std::lock_guard lock(mutex_);
  close();
  pre_roll_.clear();
  offered_caps_.reset();
  has_packets_ = false;
  now_ms_ = 0;
}

void Recorder::tidy() {
  const std::lock_guard lock(mutex_);
  clips_.remove_if([&](const Clip& clip) { return clip.complete() && &clip != current_.clip; });
}

void Recorder::encode(const FrameResult& frame) {
  if (frame.pts_ms < next_encoded_ms_) return;
  next_encoded_ms_ = std::max(next_encoded_ms_ + kEncodedIntervalMs, frame.pts_ms);
  try {
    const std::pair size(frame.width, frame.height);
    if (std::exchange(encoded_size_, size) != size || !encoder_) encoder_ = open_encoder();
    if (frame.live && !encoder_->ready()) return;
    ++snapshots_;
    take_encoded(encoder_->encode(thumbnail(frame.frame, kEncodedSide), frame.pts_ms));
  } catch (const DeviceError&) {
    throw;
  } catch (const Error& error) {
    log::warn("{} gives raw video, and {}: its events get snapshots, and no clips", camera_, error.what());
    encoder_.reset();
    no_encoder_ = true;
  }
}

void Recorder::take_encoded(const std::vector<Packet>& packets) {
  const std::lock_guard lock(mutex_);
  for (const Packet& packet : packets)
    if (!has_packets_) take(packet);
}

void Recorder::mark(std::vector<rules::Event>& events, const FrameResult* frame) {
  const auto time_of = [&](const rules::Event& event) {
    return now_ms_ - std::clamp(count_ms(now_ - event.time), 0.0, kLatenessMs);
  };
  for (const rules::Event& event : events) {
    if (std::count(settings_.events.begin(), settings_.events.end(), event.type) == 0) continue;
    if (lengthen(time_of(event))) continue;
    std::optional<Frame> picture;
    if (frame != nullptr) {
      picture = thumbnail(frame->frame, kSnapshotSide);
      ++snapshots_;
    }
    start(event, time_of(event), std::move(picture));
  }
  const std::lock_guard lock(mutex_);
  for (rules::Event& event : events) {
    const double at_ms = time_of(event);
    if (current_.clip == nullptr || at_ms < current_.start_ms || at_ms > current_.end_ms) continue;
    if (current_.video) event.clip = current_.clip->stem() + ".mp4";
    if (current_.picture) event.snapshot = current_.clip->stem() + ".jpg";
  }
}

bool Recorder::lengthen(double at_ms) {
  const std::lock_guard lock(mutex_);
  if (current_.clip == nullptr || !current_.clip->has_room() ||
      at_ms - count_ms(settings_.before) > current_.end_ms || at_ms - current_.start_ms > kLongestClipMs ||
      (current_.started && current_.next < pre_roll_.begin()))
    return false;
  current_.end_ms = std::max(current_.end_ms, at_ms + count_ms(settings_.after));
  feed();
  return true;
}

void Recorder::start(const rules::Event& event, double at_ms, std::optional<Frame> picture) {
  const std::lock_guard lock(mutex_);
  close();
  current_.start_ms = at_ms - count_ms(settings_.before);
  current_.end_ms = at_ms + count_ms(settings_.after);
  current_.next = pre_roll_.keyframe_before(current_.start_ms);
  current_.video = has_packets_ || encoder_;
  current_.picture = picture.has_value();
  current_.clip = &clips_.emplace_back(store_, store_->begin(camera_, event.time), std::move(picture));
  feed();
}

// These three are called with the mutex held.

void Recorder::take(const Packet& packet) {
  if (packet.caps != caps_) {
    caps_ = packet.caps;
    if (current_.started) close();
    pre_roll_.clear();
  }
  pre_roll_.push(packet);
  feed();
}

void Recorder::feed() {
  if (current_.clip == nullptr) return;
  if (!current_.started) current_.next = std::max(current_.next, pre_roll_.begin());
  if (current_.next < pre_roll_.begin()) return close();
  while (current_.next < pre_roll_.end() && pre_roll_[current_.next].dts_ms <= current_.end_ms) {
    current_.clip->push(pre_roll_[current_.next++]);
    current_.started = true;
  }
}

void Recorder::close() {
  if (current_.clip != nullptr) current_.clip->close();
  current_ = {};
}

}  // namespace saccade::clips
