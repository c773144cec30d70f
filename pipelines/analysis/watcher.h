// One camera's way from detections to events, clips and the live picture.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "pipelines/analysis/analysis.h"
#include "pipelines/stages/clips/recorder.h"
#include "pipelines/stages/preview/preview.h"
#include "pipelines/stages/rules/rules.h"
#include "pipelines/stages/tracking/tracker.h"

namespace saccade {

/// For any thread. The methods are those of `Analysis`, for one camera.
class Watcher {
 public:
  explicit Watcher(const std::string& name) : name_(name), recorder_(name) {}

  /// `store` is null when there are no clips.
  void configure(const CameraConfig& camera, ClipSettings clips, std::shared_ptr<ClipStore> store);
  Findings analyse(FrameResult& frame, float score);
  void on_packet(const Packet& packet) { recorder_.on_packet(packet); }
  std::vector<Event> finish();
  std::vector<Event> tick();

  Preview& preview() { return preview_; }
  /// For the page: its name, rules, occupancy, and how many scaled copies it has made.
  nlohmann::ordered_json describe() const;

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<Event> follow_changes(const FrameResult& frame);
  std::vector<Event> end_stream();

  const std::string name_;
  Preview preview_;
  mutable std::mutex mutex_;
  Tracker tracker_;
  Rules rules_;
  Recorder recorder_;
  std::shared_ptr<const std::vector<std::string>> labels_;
  int width_ = 0, height_ = 0;
  std::chrono::duration<double> longest_silence_{0};
  bool live_ = false;  ///< Frames are expected.
  Clock::time_point heard_;
};

}  // namespace saccade
