// One clip and its snapshot, on their way to the disk.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/steady_condition.h"
#include "pipelines/core/packet.h"
#include "pipelines/health/ledger.h"
#include "pipelines/stages/clips/store.h"
#include "saccade/frame.h"

namespace saccade::clips {

/// The video that all clips together hold in memory, in bytes.
struct Backlog {
  static constexpr std::int64_t kLimit = 64 << 20;

  std::atomic<std::int64_t> queued{0};
  /// What the cameras' pre-rolls hold. It adds to the limit, since a clip begins by taking all of one.
  std::atomic<std::int64_t> pre_rolls{0};
};

/// Where clips go, and the accounts of what becomes of them.
struct Destination {
  std::shared_ptr<ClipStore> store;
  std::shared_ptr<health::Account> videos, snapshots;
};

/// How long a thread has been waiting for the disk.
class DiskWait {
 public:
  void begin() { since_ = Clock::now(); }
  void end() { since_ = Clock::time_point::max(); }
  bool longer_than(std::chrono::seconds limit) const { return Clock::now() - limit > since_.load(); }

 private:
  using Clock = std::chrono::steady_clock;
  std::atomic<Clock::time_point> since_{Clock::time_point::max()};
};

/// `write` runs on a thread of its own, and no other method touches the disk.
class Clip {
 public:
  /// `picture` is RGB in host memory. It and the video have been accepted into their accounts.
  Clip(Destination destination, std::string stem, bool video, std::optional<Frame> picture, Backlog& backlog,
       health::Alarms& alarms);

  /// Returns when it is closed and its files are complete.
  void write();

  /// Whether its files could be begun in that time. If not, it is given up.
  bool await_opening(std::chrono::seconds patience);
  /// The first packet is a keyframe. If the disk falls too far behind, the clip is cut short.
  void push(const Packet& packet);
  void close();
  /// Counts what has not been written as lost, and lets go of it.
  void give_up(health::Loss reason);

  const std::string& stem() const { return stem_; }
  const ClipStore* store() const { return destination_.store.get(); }
  /// Nothing of it has been lost.
  bool sound() const { return !failed_; }
  /// It is open, and has not grown to a large part of the room for clips.
  bool has_room() const { return !closed_ && !large_; }
  bool closed() const { return closed_; }
  bool complete() const { return complete_; }
  /// The disk is not answering it.
  bool stalled() const;

 private:
  Descriptor open_files();
  void write_snapshot();
  void write_video(Descriptor file);
  std::optional<Packet> next();
  void measure();
  std::string path(const char* extension) const;

  const Destination destination_;
  const std::string stem_;
  const bool video_;
  std::optional<Frame> picture_;
  Backlog& backlog_;
  health::Alarms& alarms_;
  DiskWait disk_wait_;
  std::mutex mutex_;
  SteadyCondition changed_;
  std::deque<Packet> queue_;
  std::atomic<bool> video_due_, snapshot_due_;  ///< It has yet to be counted as delivered or lost.
  std::atomic<bool> opened_{false}, closed_{false}, failed_{false}, overdue_{false}, large_{false},
      complete_{false};
};

/// A disk that takes longer over one call has hung.
constexpr std::chrono::seconds kDiskPatience{10};

}  // namespace saccade::clips
