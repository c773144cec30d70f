// One clip and the snapshots of its events, on their way to the disk.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/steady_condition.h"
#include "pipelines/core/packet.h"
#include "pipelines/core/result.h"
#include "pipelines/health/ledger.h"
#include "pipelines/stages/clips/store.h"

namespace saccade::clips {

/// What all clips together hold in memory, in bytes.
struct Backlog {
  static constexpr std::int64_t kLimit = 64 << 20;

  std::atomic<std::int64_t> queued{0};
  /// What the cameras' pre-rolls hold. It adds to the limit, since a clip begins by taking all of one.
  std::atomic<std::int64_t> pre_rolls{0};
  std::atomic<std::int64_t> pictures{0};  ///< They have a limit of their own, of the same size.
};

/// Where clips go, and the accounts of what becomes of them.
struct Destination {
  std::shared_ptr<ClipStore> store;
  std::shared_ptr<health::Account> videos, snapshots;
};

/// The picture of one event.
struct Snapshot {
  /// Its frame is a thumbnail, which several may share, and its one detection is the event's object.
  FrameResult view;
  std::int64_t bytes = 0;  ///< Its share of the thumbnail.
  std::string stem;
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
  /// `first` shares its stem. It and the video have been accepted into their accounts.
  Clip(Destination destination, std::string stem, bool video, std::optional<Snapshot> first, Backlog& backlog,
       health::Alarms& alarms);

  /// Returns when it is closed and its files are complete.
  void write();

  /// Whether its files could be begun in that time. If not, it is given up.
  bool await_opening(std::chrono::seconds patience);
  /// The first packet is a keyframe. If the disk falls too far behind, the clip is cut short.
  void push(const Packet& packet);
  /// Returns the stem that it will have; or nothing, with the loss counted. A file waits for room.
  std::string add(Snapshot snapshot);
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
  void write_snapshots(std::unique_lock<std::mutex>& lock);
  void drop_snapshots(health::Loss reason);
  void write_video(Descriptor file);
  std::optional<Packet> next();
  void measure();
  std::string path(const char* extension) const;

  const Destination destination_;
  const std::string stem_;
  const bool video_;
  Backlog& backlog_;
  health::Alarms& alarms_;
  DiskWait disk_wait_;
  std::mutex mutex_;
  SteadyCondition changed_;
  std::deque<Packet> queue_;
  std::deque<Snapshot> snapshots_;      ///< Each stays until it is written.
  std::vector<std::string> unwritten_;  ///< The stems of those that were given up.
  std::atomic<bool> video_due_;         ///< It has yet to be counted as delivered or lost.
  std::atomic<bool> opened_{false}, closed_{false}, failed_{false}, overdue_{false}, large_{false},
      complete_{false};
};

}  // namespace saccade::clips
