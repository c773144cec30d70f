#include "pipelines/stages/clips/recorder.h"

#include <algorithm>
#include <cmath>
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
/// For how long an event's box will do for an object that is too faint to have one of its own.
constexpr double kFreshBoxMs = 250;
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

void Recorder::on_frame(const FrameResult& frame, const std::vector<std::int64_t>& track_ids,
                        std::vector<rules::Event>& events) {
  if (has_packets_ || own_stream_)
    encoder_.reset();
  else if (!frame.still && !no_encoder_)
    encode(frame);
  now_ms_ = frame.pts_ms;
  live_ = frame.live;
  Scene scene{frame, track_ids};
  mark(events, &scene);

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
  portraits_.clear();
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
    take_encoded(encoder_->encode(thumbnail(frame, kEncodedSide), frame.pts_ms));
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

void Recorder::mark(std::vector<rules::Event>& events, Scene* scene) {
  const auto time_of = [&](const rules::Event& event) {
    return std::clamp(event.pts_ms, now_ms_ - kLatenessMs, now_ms_);
  };
  for (const rules::Event& event : events)
    if (calls_for_clip(event) && !lengthen(time_of(event))) start(event, time_of(event), scene);
  for (rules::Event& event : events) {
    const std::shared_ptr<Clip> clip = name_clip_in(event, time_of(event));
    // One that called for a clip and has none has been counted as lost.
    if (clip ? settings_.only.admits(event) : !calls_for_clip(event) && may_call_when_gone(event))
      photograph(event, clip.get(), scene);
    const auto portrait = portraits_.find(event.track_id);
    if (portrait == portraits_.end()) continue;
    if (clip || calls_for_clip(event) || portrait->second.pts_ms == now_ms_)
      event.snapshot = portrait->second.name;
    if (event.type == rules::EventType::disappear) portraits_.erase(portrait);
  }
}

bool Recorder::calls_for_clip(const rules::Event& event) const {
  return std::count(settings_.events.begin(), settings_.events.end(), event.type) != 0 &&
         settings_.only.admits(event);
}

/// By the time of a `leave` or a `disappear` there may be nothing to see, so their picture is taken at the
/// beginning.
bool Recorder::may_call_when_gone(rules::Event event) const {
  using rules::EventType;
  if (event.type != EventType::appear && event.type != EventType::enter) return false;
  event.type = event.type == EventType::appear ? EventType::disappear : EventType::leave;
  return calls_for_clip(event);
}

std::shared_ptr<Clip> Recorder::name_clip_in(rules::Event& event, double at_ms) {
  const std::lock_guard lock(mutex_);
  const auto shows = std::find_if(recordings_.rbegin(), recordings_.rend(), [&](const Recording& recording) {
    return recording.clip->sound() && at_ms >= recording.start_ms && at_ms <= recording.end_ms;
  });
  if (shows == recordings_.rend()) return nullptr;
  if (shows->video && has_video_at(at_ms)) {
    event.clip = shows->clip->stem() + ".mp4";
    event.clip_offset_ms = shows->started ? std::llround(std::max(event.pts_ms - shows->origin_ms, 0.0)) : 0;
  }
  return shows->clip;
}

/// An event comes a frame or two late, and its own frame has gone back to the decoder. So the picture is of
/// the present frame, with the box that the object has now.
std::optional<Snapshot> Recorder::take_picture(const rules::Event& event, Scene* scene) {
  const auto portrait = portraits_.find(event.track_id);
  if (scene == nullptr || (portrait != portraits_.end() && portrait->second.pts_ms == now_ms_))
    return std::nullopt;
  const FrameResult& frame = scene->frame;
  const auto seen = std::find(scene->track_ids.begin(), scene->track_ids.end(), event.track_id);
  const bool in_sight = seen != scene->track_ids.end();
  if (!in_sight && now_ms_ - event.pts_ms > kFreshBoxMs) return std::nullopt;

  Snapshot snapshot;
  if (!scene->thumbnail) {
    scene->thumbnail = thumbnail(frame, kSnapshotSide);
    snapshot.bytes = std::int64_t{3} * scene->thumbnail->width * scene->thumbnail->height;
    ++snapshots_;
  }
  FrameResult& view = snapshot.view;
  view.camera = camera_;
  view.time = event.time;
  view.live = frame.live;
  view.width = frame.width;
  view.height = frame.height;
  view.frame = *scene->thumbnail;
  view.detections = {in_sight ? frame.detections[seen - scene->track_ids.begin()] : event.detection};
  view.detections[0].class_id = event.detection.class_id;
  view.labels = std::make_shared<std::vector<std::string>>(event.detection.class_id + 1, event.label);
  return snapshot;
}

void Recorder::note_picture(const rules::Event& event, const std::string& stem) {
  if (!stem.empty()) portraits_[event.track_id] = {stem + ".jpg", now_ms_};
}

/// With no `clip` to write it, the picture goes by itself.
void Recorder::photograph(const rules::Event& event, Clip* clip, Scene* scene) {
  std::optional<Snapshot> picture = take_picture(event, scene);
  if (!picture) return;
  if (clip != nullptr) return note_picture(event, clip->add(std::move(*picture)));
  if (const auto alone = writer_.begin({camera_, event.time, live_, false, false, std::move(picture)})) {
    alone->close();
    note_picture(event, alone->stem());
  }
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

void Recorder::start(const rules::Event& event, double at_ms, Scene* scene) {
  ClipWriter::Request request{camera_, event.time, live_};
  std::unique_lock lock(mutex_);
  request.video = has_video_at(at_ms);
  request.video_is_missing = own_stream_ && !request.video;
  lock.unlock();
  request.picture = take_picture(event, scene);
  Recording recording{writer_.begin(request), at_ms - count_ms(settings_.before),
                      at_ms + count_ms(settings_.after), request.video};
  if (!recording.clip) return;
  if (request.picture) note_picture(event, recording.clip->stem());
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
      if (!std::exchange(recording.started, true)) recording.origin_ms = pre_roll_[recording.next].pts_ms;
      recording.clip->push(pre_roll_[recording.next++]);
    }
  }
}

void Recorder::count_pre_roll() {
  const auto bytes = static_cast<std::int64_t>(pre_roll_.bytes());
  writer_.backlog().pre_rolls += bytes - std::exchange(counted_bytes_, bytes);
}

}  // namespace saccade::clips
