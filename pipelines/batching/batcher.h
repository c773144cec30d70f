// Fills one model's batches from whichever of its cameras have frames, and then from requests.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "pipelines/batching/meter.h"
#include "pipelines/batching/request.h"
#include "pipelines/core/result.h"
#include "runtime/engine/input_size.h"

namespace saccade::batching {

/// Every method may be called from any thread.
class Batcher {
 public:
  using Time = sources::SteadyClock::time_point;

  /// An idle detector waits this long for a batch to fill.
  static constexpr sources::Milliseconds kDeadline{4};
  /// A live frame that has waited this long, or twice that at high priority, yields to a newer one.
  static constexpr std::chrono::milliseconds kPatience{150};
  /// A camera that has been passed over for this long gets one frame in, whatever its priority.
  static constexpr sources::Milliseconds kStarvation{2000};
  /// Likewise requests, which would otherwise get nothing from a model that its cameras overload.
  static constexpr std::chrono::milliseconds kRequestStarvation{500};
  /// A camera is `behind` for this long after it has lost a frame.
  static constexpr sources::Milliseconds kBehind{1000};
  static constexpr std::size_t kMaxRequests = 1024;

  struct Lane;

  /// A frame, and the regions of it to read. Each takes a slot, so an item may span several batches.
  struct Item {
    Item() = default;
    Item(const Item&) = delete;
    Item& operator=(const Item&) = delete;
    /// Settles its request as dropped, unless that has had its answer.
    ~Item();

    FrameResult result;  ///< All but the detections and labels.
    /// None for a frame in which nothing has moved. It keeps its place in the camera's order.
    std::vector<hal::Region> regions;
    std::vector<engine::Result> found;  ///< For the regions that have been through the model.
    Time captured;
    Time queued;
    Lane* lane = nullptr;
    int pool_size = 0;                 ///< As in Capture.
    std::shared_ptr<Request> request;  ///< Null for a camera's frame.
    std::optional<Time> expires;       ///< As in Query.
  };
  using ItemPtr = std::shared_ptr<Item>;

  /// The run of an item's regions that one batch has.
  struct Share {
    ItemPtr item;
    std::size_t first = 0, count = 0;

    bool is_last() const { return first + count == item->regions.size(); }
  };
  using Batch = std::vector<Share>;

  /// One camera's queue. Only the batcher touches it, but for `meter` and what is the worker's.
  struct Lane {
    Meter* meter = nullptr;
    sources::Priority priority = sources::Priority::normal;
    std::deque<ItemPtr> queue;
    ItemPtr begun;          ///< It has left the queue, and is past dropping,
    std::size_t taken = 0;  ///< and batches have had this many of its regions.
    std::size_t in_flight = 0;
    /// Those of a dropped frame. The next is read even if it is still, since it is still only beside that
    /// one.
    std::vector<hal::Region> missed;
    std::optional<Time> last_drop;
    /// The worker's own: the last result that came from the model, which still frames repeat.
    Instances last_found;
    std::shared_ptr<const std::vector<std::string>> last_labels;
    bool live = false;
    bool closed = false;
    bool drained = false;
    Time served;
    std::uint64_t turn = 0;  ///< Lanes of equal rank go in order of this.
  };

  /// `now` is the clock by which frames age. Waits go by the real one.
  explicit Batcher(Time (*now)() = sources::SteadyClock::now) : now_(now) { requests_.served = now_(); }

  /// For a new model, while no batch is in flight. Items that were begun start again.
  void set_model(int batch, engine::Size input = {});
  /// The size of the model's input, for laying out tiles.
  engine::Size input() const;

  /// `meter` counts its results and drops, and must outlive it.
  Lane* add_lane(Meter& meter, sources::Priority priority);
  void set_priority(Lane* lane, sources::Priority priority);
  /// A full lane blocks a file, and for a live camera drops its oldest frame. A closed one drops this frame.
  void push(Lane* lane, ItemPtr item);
  /// No more frames will come, and a `push` that is blocked returns.
  void close(Lane* lane);
  /// Returns whether all of its frames are done with by `deadline`.
  bool wait_until_empty(Lane* lane, Time deadline);
  /// Drops what is still queued at `deadline`.
  void drain(Lane* lane, Time deadline);
  /// Whether that has happened, so that its last frames should wait for nothing.
  bool is_drained(const Lane* lane) const;
  /// For a lane that is closed and drained. It waits for what is in flight.
  void remove_lane(Lane* lane);

  /// It never blocks. Requests yield to live cameras, and take turns with files.
  std::shared_ptr<Request> request(Query query);

  /// Waits for a batch that is full or due. Empty after `interrupt`, or at `limit`.
  Batch take(std::optional<Time> limit = {});
  /// A full batch, or nothing.
  Batch take_if_full();
  /// Every item whose last share was taken comes back here, delivered or lost.
  void finish(Item& item, bool delivered);
  /// Ends the current `take`, or the next.
  void interrupt();

 private:
  using Dropped = std::vector<ItemPtr>;

  std::size_t open_lanes() const;
  /// Whether files may begin another frame. Those that wait for a second model must not pile up.
  bool has_room_for_files() const;
  /// The slots that could be filled now.
  std::size_t ready() const;
  /// When what is ready should go; empty if nothing is.
  std::optional<Time> due() const;
  Lane* next_lane(Time now);
  Batch fill(Dropped& dropped);

  Time (*const now_)();
  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::condition_variable left_;
  std::list<Lane> lanes_;
  Lane requests_;
  std::size_t batch_ = 1;
  engine::Size input_;
  std::uint64_t turns_ = 0;
  bool interrupted_ = false;
};

}  // namespace saccade::batching
