// Fills one model's batches from whichever of its cameras have frames.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <vector>

#include "pipelines/batching/meter.h"
#include "pipelines/core/result.h"

namespace saccade::batching {

/// Every method may be called from any thread.
class Batcher {
 public:
  /// An idle detector waits this long for a batch to fill.
  static constexpr sources::Milliseconds kDeadline{4};
  /// A live frame that has waited this long, or twice that at high priority, yields to a newer one.
  static constexpr sources::Milliseconds kPatience{150};
  /// A camera that has been passed over for this long gets one frame in, whatever its priority.
  static constexpr sources::Milliseconds kStarvation{2000};

  struct Lane;

  struct Item {
    FrameResult result;  ///< All but the detections and labels.
    sources::SteadyClock::time_point captured;
    sources::SteadyClock::time_point queued;
    Lane* lane = nullptr;
    int pool_size = 0;  ///< As in Capture.
  };

  /// One camera's queue. Only the batcher touches it.
  struct Lane {
    Meter* meter = nullptr;
    sources::Priority priority = sources::Priority::normal;
    std::deque<Item> queue;
    int in_flight = 0;
    bool closed = false;
    sources::SteadyClock::time_point served = sources::SteadyClock::now();
    std::uint64_t turn = 0;  ///< Lanes of equal rank go in order of this.
  };

  void set_batch(int batch);

  /// `meter` counts its results and drops, and must outlive it.
  Lane* add_lane(Meter& meter, sources::Priority priority);
  void set_priority(Lane* lane, sources::Priority priority);
  /// A full lane blocks a file, and for a live camera drops its oldest frame. A closed one drops this frame.
  void push(Lane* lane, Item item);
  /// No more frames will come, and a `push` that is blocked returns.
  void close(Lane* lane);
  /// Returns whether all of its frames are done with by `deadline`.
  bool wait_until_empty(Lane* lane, sources::SteadyClock::time_point deadline);
  /// Drops what is still queued at `deadline`.
  void drain(Lane* lane, sources::SteadyClock::time_point deadline);
  /// For a lane that is closed and drained. It waits for what is in flight.
  void remove_lane(Lane* lane);

  /// Waits for a batch that is full or due. Empty after `interrupt`.
  std::vector<Item> take();
  /// A full batch, or nothing.
  std::vector<Item> take_if_full();
  /// Every item that was taken comes back here, delivered or lost.
  void finish(Item item, bool delivered);
  /// Ends the current `take`, or the next.
  void interrupt();

 private:
  std::size_t open_lanes() const;
  std::size_t queued() const;
  /// When the frames now queued should go; empty if there are none.
  std::optional<sources::SteadyClock::time_point> due() const;
  std::vector<Item> fill(std::vector<Item>& dropped);

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::condition_variable left_;
  std::list<Lane> lanes_;
  std::size_t batch_ = 1;
  std::uint64_t turns_ = 0;
  bool interrupted_ = false;
};

}  // namespace saccade::batching
