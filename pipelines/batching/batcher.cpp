// Releasing a frame calls into its driver, so each method that drops some declares `dropped` before its lock.
#include "pipelines/batching/batcher.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace saccade::batching {
namespace {

using Lane = Batcher::Lane;
using Item = Batcher::Item;

/// How many of a live camera's frames may be queued and in flight. Its source needs a buffer to fill, and two
/// for the frames on their way here.
std::size_t live_frame_limit(int pool_size) {
  constexpr int kMost = sources::kFramesLent - 2;
  return static_cast<std::size_t>(pool_size == 0 ? kMost : std::clamp(pool_size - 3, 2, kMost));
}

void count_drop(Lane& lane) {
  lane.meter->update([](CameraStatus& status) { ++status.drops; });
}

void drop_oldest(Lane& lane, std::vector<Item>& dropped) {
  dropped.push_back(std::move(lane.queue.front()));
  lane.queue.pop_front();
  count_drop(lane);
}

void drop_stale(Lane& lane, sources::SteadyClock::time_point now, std::vector<Item>& dropped) {
  const sources::Milliseconds patience =
      Batcher::kPatience * (lane.priority == sources::Priority::high ? 2 : 1);
  while (lane.queue.size() > 1 && lane.queue.front().result.live &&
         now - lane.queue.front().queued > patience)
    drop_oldest(lane, dropped);
}

/// The greatest goes first. At equal priority a live camera beats a file, which loses nothing by waiting.
auto rank(const Lane& lane, sources::SteadyClock::time_point now) {
  return std::make_tuple(now - lane.served > Batcher::kStarvation, lane.priority,
                         lane.queue.front().result.live, ~lane.turn);
}

}  // namespace

void Batcher::set_batch(int batch) {
  const std::lock_guard<std::mutex> lock(mutex_);
  batch_ = static_cast<std::size_t>(batch);
  left_.notify_all();
}

Lane* Batcher::add_lane(Meter& meter, sources::Priority priority) {
  const std::lock_guard<std::mutex> lock(mutex_);
  Lane& lane = lanes_.emplace_back();
  lane.meter = &meter;
  lane.priority = priority;
  return &lane;
}

void Batcher::set_priority(Lane* lane, sources::Priority priority) {
  const std::lock_guard<std::mutex> lock(mutex_);
  lane->priority = priority;
}

void Batcher::push(Lane* lane, Item item) {
  std::vector<Item> dropped;
  std::unique_lock<std::mutex> lock(mutex_);
  const bool live = item.result.live;
  const std::size_t limit = live_frame_limit(item.pool_size);
  // Together the files hold a little more than a batch, so that the next is ready when this one is taken.
  if (!live) left_.wait(lock, [&] { return lane->closed || lane->queue.size() < batch_ / open_lanes() + 2; });
  if (lane->closed) return;
  item.lane = lane;
  item.queued = sources::SteadyClock::now();
  lane->queue.push_back(std::move(item));
  if (live && lane->queue.size() + lane->in_flight > limit) drop_oldest(*lane, dropped);
  drop_stale(*lane, sources::SteadyClock::now(), dropped);
  arrived_.notify_one();
}

void Batcher::close(Lane* lane) {
  const std::lock_guard<std::mutex> lock(mutex_);
  lane->closed = true;
  left_.notify_all();
  arrived_.notify_one();
}

bool Batcher::wait_until_empty(Lane* lane, sources::SteadyClock::time_point deadline) {
  std::unique_lock<std::mutex> lock(mutex_);
  return left_.wait_until(lock, deadline, [&] { return lane->queue.empty() && lane->in_flight == 0; });
}

void Batcher::drain(Lane* lane, sources::SteadyClock::time_point deadline) {
  wait_until_empty(lane, deadline);
  std::vector<Item> dropped;
  const std::lock_guard<std::mutex> lock(mutex_);
  while (!lane->queue.empty()) drop_oldest(*lane, dropped);
}

void Batcher::remove_lane(Lane* lane) {
  std::unique_lock<std::mutex> lock(mutex_);
  left_.wait(lock, [&] { return lane->in_flight == 0; });
  lanes_.remove_if([&](const Lane& other) { return &other == lane; });
}

std::vector<Item> Batcher::take() {
  std::vector<Item> dropped;
  std::unique_lock<std::mutex> lock(mutex_);
  while (!std::exchange(interrupted_, false)) {
    const std::optional<sources::SteadyClock::time_point> when = due();
    if (!when)
      arrived_.wait(lock);
    else if (*when > sources::SteadyClock::now())
      arrived_.wait_until(lock, *when);
    else
      return fill(dropped);
  }
  return {};
}

std::vector<Item> Batcher::take_if_full() {
  std::vector<Item> dropped;
  const std::lock_guard<std::mutex> lock(mutex_);
  return queued() >= batch_ ? fill(dropped) : std::vector<Item>();
}

void Batcher::finish(Item item, bool delivered) {
  item.result.frame = {};
  Lane& lane = *item.lane;
  if (delivered)
    lane.meter->count_result(sources::SteadyClock::now() - item.captured);
  else
    count_drop(lane);
  const std::lock_guard<std::mutex> lock(mutex_);
  if (--lane.in_flight == 0 && lane.closed) left_.notify_all();
}

void Batcher::interrupt() {
  const std::lock_guard<std::mutex> lock(mutex_);
  interrupted_ = true;
  arrived_.notify_one();
}

std::size_t Batcher::open_lanes() const {
  return std::count_if(lanes_.begin(), lanes_.end(), [](const Lane& lane) { return !lane.closed; });
}

std::size_t Batcher::queued() const {
  std::size_t count = 0;
  for (const Lane& lane : lanes_) count += lane.queue.size();
  return count;
}

std::optional<sources::SteadyClock::time_point> Batcher::due() const {
  std::optional<sources::SteadyClock::time_point> oldest;
  bool more_soon = false;  // A live camera that has just given a frame will not give another in time.
  for (const Lane& lane : lanes_) {
    more_soon |= !lane.closed && (lane.queue.empty() || !lane.queue.front().result.live);
    if (!lane.queue.empty() && (!oldest || lane.queue.front().queued < *oldest))
      oldest = lane.queue.front().queued;
  }
  if (oldest && more_soon && queued() < batch_)
    *oldest += std::chrono::duration_cast<sources::SteadyClock::duration>(kDeadline);
  return oldest;
}

std::vector<Item> Batcher::fill(std::vector<Item>& dropped) {
  const sources::SteadyClock::time_point now = sources::SteadyClock::now();
  for (Lane& lane : lanes_) drop_stale(lane, now, dropped);
  std::vector<Item> batch;
  while (batch.size() < batch_) {
    Lane* best = nullptr;
    for (Lane& lane : lanes_)
      if (!lane.queue.empty() && (best == nullptr || rank(lane, now) > rank(*best, now))) best = &lane;
    if (best == nullptr) break;
    batch.push_back(std::move(best->queue.front()));
    best->queue.pop_front();
    ++best->in_flight;
    best->served = now;
    best->turn = ++turns_;
  }
  left_.notify_all();
  return batch;
}

}  // namespace saccade::batching
