#include "pipelines/stages/clips/recorder.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "pipelines/core/thumbnail.h"

namespace saccade::clips {
namespace {

/// How much older than its frame an event can be: the tracker waits before it gives an object up.
constexpr double kLatenessMs = 3000;
/// A `record_uri` that is this far behind an event has stopped.
constexpr double kStaleMs = 3000;
/// A clip takes events for this long, or for several spans if that is longer, since the next repeats one
/// span.
constexpr double kLongestClipMs = 300'000;
constexpr double kSpansInAClip = 8;
constexpr int kSnapshotSide = 1280;
// A raw camera is encoded all the time, for the sake of the pre-roll, so it is kept cheap.
constexpr int kEncodedSide = 960;
constexpr double kEncodedIntervalMs = 1000.0 / 15;

double count_ms(std::chrono::duration<double, std::milli> duration) { return duration.count(); }

}  // namespace

template <class Predicate>
void Recorder::close_if(Predicate is_over) {
  recordings_.remove_if([&](const Recording& recording) {
    const bool over = is_over(recording);
    if (over) recording.clip->close();
    return over;
  });
}

void Recorder::configure(const ClipSettings& settings, bool own_stream) {
  settings_ = settings;
  own_stream_ = own_stream;
  const std::shared_ptr<ClipStore> store = writer_.store();
  const std::lock_guard lock(mutex_);
  close_if([&](const Recording& recording) { return recording.clip->store() != store.get(); });
}

void Recorder::on_packet(const Packet& packet) {
  const std::lock_guard lock(mutex_);
  if (packet.caps != offered_caps_) {
    offered_caps_ = packet.caps;
    has_packets_ = packet.caps && can_mux(*packet.caps);
  }
  if (has_packets_) take(packet);
}

void Recorder::on_frame(const FrameResult& frame, std::vector<rules::Event>& events) {
  if (has_packets_ || own_stream_)
    encoder_.reset();
  else if (!frame.still && !no_encoder_)
    encode(frame);
  now_ms_ = frame.pts_ms;
  live_ = frame.live;
  mark(events, &frame);

  const std::lock_guard lock(mutex_);
  const double before_ms = count_ms(settings_.before);
  close_if([&](const Recording& recording) {
    // The newest stays open for as long as a new event's pre-roll would reach back into it.
    return now_ms_ > recording.end_ms + (&recording == &recordings_.back() ? before_ms : kLatenessMs);
  });
  pre_roll_.forget_before(now_ms_ - before_ms - kLatenessMs);
  count_pre_roll();
}

void Recorder::finish(std::vector<rules::Event>& events) {
  if (encoder_) take_encoded(encoder_->finish());
  mark(events, nullptr);
  encoder_.reset();
  next_encoded_ms_ = now_ms_ = 0;
  clear();
}

void Recorder::clear() {
  const std::lock_guard lock(mutex_);
  close_if([](const Recording&) { return true; });
  pre_roll_.clear();
  count_pre_roll();
  offered_caps_.reset();
  has_packets_ = false;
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
    return std::clamp(event.pts_ms, now_ms_ - kLatenessMs, now_ms_);
  };
  for (const rules::Event& event : events) {
    const bool calls_for_clip = std::count(settings_.events.begin(), settings_.events.end(), event.type) != 0;
    if (calls_for_clip && !lengthen(time_of(event))) start(event, time_of(event), frame);
  }
  for (rules::Event& event : events) name_clip_in(event, time_of(event));
}

void Recorder::name_clip_in(rules::Event& event, double at_ms) {
  const std::lock_guard lock(mutex_);
  const auto shows = std::find_if(recordings_.rbegin(), recordings_.rend(), [&](const Recording& recording) {
    return recording.clip->sound() && at_ms >= recording.start_ms && at_ms <= recording.end_ms;
  });
  if (shows == recordings_.rend()) return;
  if (shows->video && has_video_at(at_ms)) event.clip = shows->clip->stem() + ".mp4";
  if (shows->picture) event.snapshot = shows->clip->stem() + ".jpg";
}

bool Recorder::lengthen(double at_ms) {
  const std::lock_guard lock(mutex_);
  if (recordings_.empty()) return false;
  Recording& newest = recordings_.back();
  const double before_ms = count_ms(settings_.before), after_ms = count_ms(settings_.after);
  const bool overlaps = at_ms - before_ms <= newest.end_ms;
  const bool young =
      at_ms - before_ms - newest.start_ms <= std::max(kLongestClipMs, kSpansInAClip * (before_ms + after_ms));
  const bool unbroken =
      newest.video == has_video_at(at_ms) && !(newest.started && newest.next < pre_roll_.begin());
  if (!overlaps || !young || !unbroken || !newest.clip->has_room()) return false;
  newest.end_ms = std::max(newest.end_ms, at_ms + after_ms);
  feed();
  return true;
}

void Recorder::start(const rules::Event& event, double at_ms, const FrameResult* frame) {
  ClipWriter::Request request{camera_, event.time, live_};
  std::unique_lock lock(mutex_);
  request.video = has_video_at(at_ms);
  request.video_is_missing = own_stream_ && !request.video;
  lock.unlock();
  if (frame != nullptr) {
    request.picture = thumbnail(frame->frame, kSnapshotSide);
    ++snapshots_;
  }
  Recording recording{writer_.begin(request), at_ms - count_ms(settings_.before),
                      at_ms + count_ms(settings_.after), request.video, request.picture.has_value()};
  if (!recording.clip) return;
  lock.lock();
  recording.next = pre_roll_.keyframe_before(recording.start_ms);
  recordings_.push_back(std::move(recording));
  feed();
}

bool Recorder::has_video_at(double at_ms) const {
  if (!own_stream_) return has_packets_ || encoder_;
  return has_packets_ && last_packet_ms_ > at_ms - kStaleMs;
}

void Recorder::take(const Packet& packet) {
  if (packet.caps != caps_) {
    caps_ = packet.caps;
    close_if([](const Recording& recording) { return recording.started; });
    pre_roll_.clear();
  }
  last_packet_ms_ = packet.pts_ms;
  pre_roll_.push(packet);
  count_pre_roll();
  feed();
}

void Recorder::feed() {
  close_if(
      [&](const Recording& recording) { return recording.started && recording.next < pre_roll_.begin(); });
  for (Recording& recording : recordings_) {
    if (!recording.video) continue;
    recording.next = std::max(recording.next, pre_roll_.begin());
    while (recording.next < pre_roll_.end() && pre_roll_[recording.next].dts_ms <= recording.end_ms) {
      recording.clip->push(pre_roll_[recording.next++]);
      recording.started = true;
    }
  }
}

void Recorder::count_pre_roll() {
  const auto bytes = static_cast<std::int64_t>(pre_roll_.bytes());
  writer_.backlog().pre_rolls += bytes - std::exchange(counted_bytes_, bytes);
}

}  // namespace saccade::clips
