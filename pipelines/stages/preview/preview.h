// A camera's live picture for the page. Nothing is copied or encoded until someone asks.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/core/result.h"

namespace saccade::preview {

/// For any thread. Viewers share each picture.
class Preview {
 public:
  /// Takes a scaled copy if one has been asked for; otherwise it only reads a flag.
  void offer(const FrameResult& frame, const std::vector<std::int64_t>& track_ids);

  /// A line of JSON with the picture's number, as "preview", and its boxes; then the JPEG. It waits a moment
  /// for a picture other than number `seen`, and is empty if none comes.
  std::string next(std::int64_t seen);

  /// Lets go of a picture that is too old to show.
  void tidy();

  std::int64_t made() const { return made_; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Picture;

  std::atomic<bool> wanted_{false};
  std::atomic<std::int64_t> made_{0};
  std::mutex mutex_;
  std::condition_variable ready_;
  std::shared_ptr<Picture> latest_;
  Clock::time_point taken_;
};

}  // namespace saccade::preview
