// One camera's stages.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/stages/registry.h"

namespace saccade::stages {

/// For any thread. The methods are those of `Stage`, for all in turn.
class Chain : public std::enable_shared_from_this<Chain> {
 public:
  using Done = std::function<void(Observation&&)>;

  Chain(std::string camera, const Resources& resources) : camera_(std::move(camera)), resources_(resources) {}

  /// A stage that stays keeps its state. `fps` is the camera's limit, or 0.
  void configure(const std::vector<StageSettings>& settings, double fps);

  /// Calls `done` after the last stage: before it returns, or where a stage waits for other models, from the
  /// sequel. That must have run before the next frame comes.
  batching::Sequel process(FrameResult frame, float score, const Done& done);
  void on_packet(const Packet& packet);
  std::vector<rules::Event> finish();
  /// Finishes a file.
  std::vector<rules::Event> pause();
  /// Pauses a live camera that has fallen silent, and at last finishes it.
  std::vector<rules::Event> tick();
  CameraView view() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Link {
    std::string name;
    std::shared_ptr<Stage> stage;
  };

  /// The rest of a frame's way, from the stage that it waited in. A reload meanwhile does not change it.
  void resume(Observation& observation, const std::vector<Link>& rest);
  std::vector<rules::Event> end_stream();
  std::vector<rules::Event> pause_stream();

  const std::string camera_;
  const Resources resources_;
  mutable std::mutex mutex_;
  std::mutex packet_mutex_;  ///< `links_` changes under both, and may be read under either.
  std::vector<Link> links_;
  std::shared_ptr<const std::vector<std::string>> labels_;
  std::chrono::duration<double> longest_silence_{0};
  bool live_ = false;  ///< Frames are expected.
  bool from_file_ = false;
  bool paused_ = true;  ///< As it may have been when the service last stopped.
  Clock::time_point heard_ = Clock::now();
};

}  // namespace saccade::stages
