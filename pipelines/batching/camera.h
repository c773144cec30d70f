// A camera of the pipeline: it numbers and counts its source's frames, and queues them for a model.
#pragma once

#include <atomic>
#include <optional>

#include "pipelines/batching/batcher.h"
#include "pipelines/batching/motion.h"
#include "pipelines/batching/rate_limit.h"
#include "pipelines/batching/scan.h"
#include "pipelines/sources/source_thread.h"

namespace saccade::batching {

class Camera {
 public:
  struct Hooks {
    std::function<void(const Packet&)> on_packet;
    std::function<void()> on_end;  ///< After a file's last result, and before its state says so.
    std::function<void()> on_ended;
  };

  /// `gpu` is as in SourceOptions.
  Camera(const sources::CameraSettings& settings, const Scan& scan, Batcher& batcher, int gpu, Hooks hooks);
  Camera(const Camera&) = delete;
  Camera& operator=(const Camera&) = delete;
  ~Camera();

  /// Takes on `settings` and returns true, if they differ only in what can change while it runs. A camera
  /// that has refused the password is then tried again.
  bool adjust(const sources::CameraSettings& settings, const Scan& scan);
  sources::CameraSettings settings() const;
  Scan scan() const;

  /// Begins to close the source, and returns at once.
  void stop();
  /// Waits for that, and for its results. What is still queued at `deadline` is dropped, and a source
  /// that is stuck in its driver is left behind a little later.
  void join(sources::SteadyClock::time_point deadline);

  CameraStatus status() const;

 private:
  void start(const sources::SourceOptions& options);
  void start_recorder(sources::SourceOptions options);
  void take(sources::Capture&& capture, const sources::SourceInfo& info, bool first);
  /// None where nothing has moved.
  std::vector<hal::Region> regions_to_read(const FrameResult& frame);
  void announce(const sources::Capture& capture, const sources::SourceInfo& info);
  void fail(const std::string& cause, bool live, bool bad_input);
  void end();

  const sources::CameraSettings settings_;
  Batcher& batcher_;
  const Hooks hooks_;
  std::atomic<double> fps_;
  sources::Priority priority_;
  mutable std::mutex scan_mutex_;
  Scan scan_;
  Meter meter_;
  Batcher::Lane* lane_;
  std::atomic<bool> stopping_{false};

  // The thread's own.
  RateLimit limit_;
  MotionGate motion_;
  std::int64_t index_ = 0;
  double pts_ms_ = 0;
  const std::chrono::system_clock::time_point opened_ = std::chrono::system_clock::now();
  sources::SteadyClock::time_point reading_since_;

  std::optional<sources::SourceThread> thread_;
  std::optional<sources::SourceThread> recorder_;  ///< For `record_uri`.
};

}  // namespace saccade::batching
