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

namespace saccade::analysis {

/// For any thread. The methods are those of `Analysis`, for one camera.
class Watcher {
 public:
  explicit Watcher(const std::string& name) : name_(name), recorder_(name) {}

  /// `store` is null when there are no clips.
  void configure(const config::CameraConfig& camera, clips::ClipSettings clips,
                 std::shared_ptr<clips::ClipStore> store);
  Findings analyse(FrameResult& frame, float score);
  void on_packet(const Packet& packet) { recorder_.on_packet(packet); }
  std::vector<rules::Event> finish();
  std::vector<rules::Event> tick();

  preview::Preview& preview() { return preview_; }
  /// For the page: its name, rules, occupancy, and how many scaled copies it has made.
  nlohmann::ordered_json describe() const;

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<rules::Event> follow_changes(const FrameResult& frame);
  std::vector<rules::Event> end_stream();

  const std::string name_;
  preview::Preview preview_;
  mutable std::mutex mutex_;
  tracking::Tracker tracker_;
  rules::Rules rules_;
  clips::Recorder recorder_;
  std::shared_ptr<const std::vector<std::string>> labels_;
  int width_ = 0, height_ = 0;
  std::chrono::duration<double> longest_silence_{0};
  bool live_ = false;  ///< Frames are expected.
  Clock::time_point heard_;
};

}  // namespace saccade::analysis
