// One clip on its way to the disk.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "pipelines/core/packet.h"
#include "pipelines/stages/clips/store.h"
#include "saccade/frame.h"

namespace saccade::clips {

/// It has a thread of its own, so no method waits for the disk, and a failure is only logged.
class Clip {
 public:
  /// `picture` is RGB in host memory.
  Clip(std::shared_ptr<ClipStore> store, std::string stem, std::optional<Frame> picture);
  Clip(const Clip&) = delete;
  Clip& operator=(const Clip&) = delete;
  /// Closes it, and waits until its files are complete.
  ~Clip();

  /// The first packet is a keyframe. If the disk falls too far behind, the clip is closed.
  void push(const Packet& packet);
  void close();

  const std::string& stem() const { return stem_; }
  /// It is open, and has not grown to a large part of the quota.
  bool has_room() const { return !closed_ && !large_; }
  bool complete() const { return complete_; }

 private:
  void run(std::optional<Frame> picture);
  void write_video();
  std::optional<Packet> next();

  const std::shared_ptr<ClipStore> store_;
  const std::string stem_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Packet> queue_;
  std::size_t queued_bytes_ = 0;
  std::atomic<bool> closed_{false}, large_{false}, complete_{false};
  std::thread thread_;
};

}  // namespace saccade::clips
