// A camera's thread: it reads the source and queues its frames for a model.
#pragma once

#include <atomic>
#include <thread>

#include "pipelines/batching/batcher.h"
#include "pipelines/batching/rate_limit.h"
#include "pipelines/sources/feed.h"

namespace saccade::batching {

class Camera {
 public:
  struct Hooks {
    std::function<void(const Packet&)> on_packet;
    std::function<void()> on_end;  ///< After a file's last result, and before its state says so.
    std::function<void()> on_ended;
  };

  /// `gpu` is as in SourceOptions.
  Camera(const sources::CameraSettings& settings, Batcher& batcher, int gpu, Hooks hooks);
  Camera(const Camera&) = delete;
  Camera& operator=(const Camera&) = delete;
  ~Camera();

  /// Takes on `settings` and returns true, if they differ only in what can change while it runs.
  bool adjust(const sources::CameraSettings& settings);
  sources::CameraSettings settings() const;

  /// Begins to close the source, and returns at once.
  void stop();
  /// Waits for that, and for its results. What is still queued at `deadline` is dropped.
  void join(sources::SteadyClock::time_point deadline);

  CameraStatus status() const { return meter_.read(); }

 private:
  void run(const sources::SourceOptions& options);
  void record(const sources::SourceOptions& options);
  void take(sources::Capture&& capture, const sources::SourceInfo& info, bool first);
  void announce(const sources::Capture& capture, const sources::SourceInfo& info);
  void fail(const std::string& cause, bool live, bool bad_input);
  void end();

  const sources::CameraSettings settings_;
  Batcher& batcher_;
  const Hooks hooks_;
  std::atomic<double> fps_;
  sources::Priority priority_;
  Meter meter_;
  Batcher::Lane* lane_;
  sources::StopFlag stop_;

  // The thread's own.
  RateLimit limit_;
  std::int64_t index_ = 0;
  double pts_ms_ = 0;
  const std::chrono::system_clock::time_point opened_ = std::chrono::system_clock::now();
  sources::SteadyClock::time_point reading_since_;

  std::thread thread_;
  std::thread recorder_;
};

}  // namespace saccade::batching
