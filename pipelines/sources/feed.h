// Keeps a source going: a live one is watched, and opened again whenever it stops.
#pragma once

#include <condition_variable>

#include "pipelines/sources/common/source.h"

namespace saccade::sources {

/// A flag that can be slept on.
class StopFlag {
 public:
  void set();
  bool is_set() const;
  /// Returns whether it is set.
  bool wait(Milliseconds timeout) const;

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  bool set_ = false;
};

struct FeedEvents {
  /// `first` is true once for each opening of the source.
  std::function<void(Capture&&, const SourceInfo&, bool first)> on_capture;
  /// Why a live source has stopped or a file could not be read, with no password in it.
  std::function<void(const std::string& cause, bool live, bool bad_input)> on_failure;
  std::function<void()> on_reconnect;
};

/// Returns when a source that is not live has ended, or `stop` is set.
void run_feed(const CameraSettings& settings, const SourceOptions& options, const FeedEvents& events,
              const StopFlag& stop);

}  // namespace saccade::sources
