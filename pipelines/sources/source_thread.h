// A thread that keeps a source going: a live one is watched, and opened again whenever it stops.
#pragma once

#include <thread>

#include "pipelines/sources/common/source.h"

namespace saccade::sources {

class SourceThread {
 public:
  /// All are called on the thread, and any but the first two may be empty.
  struct Events {
    /// `first` is true once for each opening of the source.
    std::function<void(Capture&&, const SourceInfo&, bool first)> on_capture;
    /// Why a live source has stopped or a file could not be read, with no password in it.
    std::function<void(const std::string& cause, bool live, bool bad_input)> on_failure;
    std::function<void()> on_reconnect;
    /// After a source that is not live has ended, or after `stop`.
    std::function<void()> on_end;
  };

  SourceThread(CameraSettings settings, SourceOptions options, Events events);
  SourceThread(const SourceThread&) = delete;
  SourceThread& operator=(const SourceThread&) = delete;
  ~SourceThread();

  /// Ends the long wait that follows a refused login.
  void retry_login();
  /// Begins to close the source, and returns at once.
  void stop();
  /// Stops it. A thread that is still in a driver at `deadline` is left to end by itself. Either way, no
  /// event and no packet comes after this returns.
  void join(SteadyClock::time_point deadline);

 private:
  class Loop;

  const std::shared_ptr<Loop> loop_;  ///< Shared with the thread, which may outlive this.
  std::thread thread_;
};

}  // namespace saccade::sources
