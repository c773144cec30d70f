// Decides which of a camera's packets belong in which clip.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/core/result.h"
#include "pipelines/stages/clips/clip.h"
#include "pipelines/stages/clips/media.h"
#include "pipelines/stages/clips/pre_roll.h"
#include "pipelines/stages/clips/settings.h"

namespace saccade::clips {

/// `on_packet` may be called from any thread at any time. The other methods must not overlap each other.
class Recorder {
 public:
  explicit Recorder(std::string camera) : camera_(std::move(camera)) {}

  /// A null `store` turns it off. `settings.events` is taken as it stands. With `own_stream`, packets come
  /// from a `record_uri`, so their absence does not mean a raw camera.
  void configure(const ClipSettings& settings, std::shared_ptr<ClipStore> store, bool own_stream);

  void on_packet(const Packet& packet);

  /// Starts or lengthens a clip for the events that call for one, and names it in every event that it shows.
  void on_frame(const FrameResult& frame, std::vector<rules::Event>& events);

  /// The stream is over, and these are its last events. Another stream may follow, on a new clock.
  void finish(std::vector<rules::Event>& events);

  /// Lets go of the clips that are complete.
  void tidy();

  std::int64_t snapshots() const { return snapshots_; }

 private:
  /// The clip that packets now go to.
  struct Current {
    Clip* clip = nullptr;
    double start_ms = 0, end_ms = 0;
    std::int64_t next = 0;  ///< The number of the next packet for it.
    bool started = false;   ///< It has had its first keyframe.
    bool video = false, picture = false;
  };

  void encode(const FrameResult& frame);
  void take_encoded(const std::vector<Packet>& packets);
  void mark(std::vector<rules::Event>& events, const FrameResult* frame);
  bool lengthen(double at_ms);
  void start(const rules::Event& event, double at_ms, std::optional<Frame> picture);
  void take(const Packet& packet);
  void feed();
  void close();

  const std::string camera_;
  bool own_stream_ = false;
  std::unique_ptr<Encoder> encoder_;
  bool no_encoder_ = false;
  std::pair<int, int> encoded_size_;
  double next_encoded_ms_ = 0;
  std::chrono::system_clock::time_point now_;  ///< Of the last frame.
  std::list<Clip> clips_;
  std::atomic<std::int64_t> snapshots_{0};
  std::atomic<bool> has_packets_{false};

  std::mutex mutex_;  ///< Guards the rest against `on_packet`.
  ClipSettings settings_;
  std::shared_ptr<ClipStore> store_;
  double now_ms_ = 0;
  std::shared_ptr<const std::string> offered_caps_, caps_;
  PreRoll pre_roll_;
  Current current_;
};

}  // namespace saccade::clips
