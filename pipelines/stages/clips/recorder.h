// Decides which of a camera's packets belong in which clip.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/core/result.h"
#include "pipelines/stages/clips/media.h"
#include "pipelines/stages/clips/pre_roll.h"
#include "pipelines/stages/clips/settings.h"
#include "pipelines/stages/clips/writer.h"

namespace saccade::clips {

/// `on_packet` may be called from any thread at any time. The other methods must not overlap each other.
class Recorder {
 public:
  Recorder(std::string camera, ClipWriter& writer) : camera_(std::move(camera)), writer_(writer) {}
  ~Recorder() { clear(); }

  /// `settings.events` is taken as it stands. With `own_stream`, packets come from a `record_uri`, so their
  /// absence does not mean a raw camera.
  void configure(const ClipSettings& settings, bool own_stream);

  void on_packet(const Packet& packet);

  /// Starts or lengthens a clip for the events that call for one. Every event that a clip shows is given its
  /// name, its place in it, and a picture of its own object. `track_ids` are those of the detections.
  void on_frame(const FrameResult& frame, const std::vector<std::int64_t>& track_ids,
                std::vector<rules::Event>& events);

  /// The stream is over, and these are its last events. Another stream may follow, on a new clock.
  void finish(std::vector<rules::Event>& events);

  std::int64_t snapshots() const { return snapshots_; }

 private:
  /// A clip that packets go to. The newest may be lengthened, and older ones run to their ends.
  struct Recording {
    std::shared_ptr<Clip> clip;
    double start_ms = 0, end_ms = 0;
    bool video = false;
    std::int64_t next = 0;  ///< The number of the next packet for it.
    bool started = false;   ///< It has had its first keyframe.
    double origin_ms = 0;   ///< That keyframe's time, which is the clip's 0:00.
  };

  /// The frame that events have come with.
  struct Scene {
    const FrameResult& frame;
    const std::vector<std::int64_t>& track_ids;
    std::optional<Frame> thumbnail;
  };

  /// An object's newest snapshot.
  struct Portrait {
    std::string name;
    double pts_ms = 0;
  };

  void encode(const FrameResult& frame);
  void take_encoded(const std::vector<Packet>& packets);
  void mark(std::vector<rules::Event>& events, Scene* scene);
  bool calls_for_clip(const rules::Event& event) const;
  bool may_call_when_gone(rules::Event event) const;
  /// Returns the clip that shows the event, if any.
  std::shared_ptr<Clip> name_clip_in(rules::Event& event, double at_ms);
  /// Nothing where the object is out of sight, or has a picture of this frame already.
  std::optional<Snapshot> take_picture(const rules::Event& event, Scene* scene);
  void note_picture(const rules::Event& event, const std::string& stem);
  bool lengthen(double at_ms);
  void start(const rules::Event& event, double at_ms, Scene* scene);
  void photograph(const rules::Event& event, Clip* clip, Scene* scene);
  void clear();
  // These need the mutex.
  bool has_video_at(double at_ms) const;
  void take(const Packet& packet);
  void feed();
  template <class Predicate>
  void close_if(Predicate is_over);
  void count_pre_roll();

  const std::string camera_;
  ClipWriter& writer_;
  ClipSettings settings_;
  bool own_stream_ = false, live_ = false;
  double now_ms_ = 0;
  std::unique_ptr<Encoder> encoder_;
  bool no_encoder_ = false;
  std::pair<int, int> encoded_size_;
  double next_encoded_ms_ = 0;
  std::map<std::int64_t, Portrait> portraits_;  ///< By track.
  std::atomic<std::int64_t> snapshots_{0};
  std::atomic<bool> has_packets_{false};

  std::mutex mutex_;  ///< Guards the rest against `on_packet`.
  std::shared_ptr<const std::string> offered_caps_, caps_;
  double last_packet_ms_ = 0;
  PreRoll pre_roll_;
  std::int64_t counted_bytes_ = 0;  ///< Of the pre-roll, in the writer's backlog.
  std::list<Recording> recordings_;
};

}  // namespace saccade::clips
