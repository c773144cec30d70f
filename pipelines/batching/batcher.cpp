// Releasing a frame calls into its driver, and dropping a request wakes another batcher. So each method that
// drops some declares `dropped` before its lock.
#include "pipelines/batching/batcher.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace saccade::batching {
namespace {

using Lane = Batcher::Lane;
using Item = Batcher::Item;
using ItemPtr = Batcher::ItemPtr;

/// Two in the detector, and one that waits for a second model.
constexpr std::size_t kFileBatchesInFlight = 3;

/// How many of a live camera's frames may be queued and in flight. Its source needs a buffer to fill, and two
/// for the frames on their way here.
std::size_t live_frame_limit(int pool_size) {
  constexpr int kMost = sources::kFramesLent - 2;
  return static_cast<std::size_t>(pool_size == 0 ? kMost : std::clamp(pool_size - 3, 2, kMost));
}

void count_drop(Lane& lane) {
  lane.meter->update([](CameraStatus& status) { ++status.drops; });
}

void drop_oldest(Lane& lane, Batcher::Time now, std::vector<ItemPtr>& dropped) {
  dropped.push_back(std::move(lane.queue.front()));
  lane.queue.pop_front();
  count_drop(lane);
  lane.last_drop = now;
  if (!dropped.back()->regions.empty()) lane.missed = dropped.back()->regions;
}

void drop_stale(Lane& lane, Batcher::Time now, std::vector<ItemPtr>& dropped) {
  const auto patience = Batcher::kPatience * (lane.priority == sources::Priority::high ? 2 : 1);
  while (lane.queue.size() > 1 && lane.queue.front()->result.live &&
         now - lane.queue.front()->queued > patience)
    drop_oldest(lane, now, dropped);
}

void drop_expired(Lane& requests, Batcher::Time now, std::vector<ItemPtr>& dropped) {
  std::deque<ItemPtr>& queue = requests.queue;
  for (ItemPtr& item : queue)
    if (item->expires && now > *item->expires) dropped.push_back(std::move(item));
  queue.erase(std::remove(queue.begin(), queue.end(), nullptr), queue.end());
}

/// What the lane would give a batch next, or null.
const Item* next_item(const Lane& lane, bool room_for_files) {
  if (lane.begun) return lane.begun.get();
  const Item* front = lane.queue.empty() ? nullptr : lane.queue.front().get();
  return front != nullptr && (front->result.live || room_for_files) ? front : nullptr;
}

void begin_next(Lane& lane, Batcher::Time now) {
  lane.begun = std::move(lane.queue.front());
  lane.queue.pop_front();
  if (lane.begun->regions.empty()) lane.begun->regions = lane.missed;
  lane.missed.clear();
  lane.begun->result.behind = lane.last_drop && now - *lane.last_drop < Batcher::kBehind;
  lane.taken = 0;
  ++lane.in_flight;
}

std::size_t slots_ready(const Lane& lane, bool room_for_files) {
  std::size_t slots = lane.begun ? lane.begun->regions.size() - lane.taken : 0;
  for (const ItemPtr& item : lane.queue)
    if (item->result.live || room_for_files) slots += std::max<std::size_t>(item->regions.size(), 1);
  return slots;
}

/// The greatest goes first. At equal priority a live camera beats a file, which loses nothing by waiting, and
/// a frame that is begun is finished before another.
auto rank(const Lane& lane, Batcher::Time now) {
  return std::make_tuple(now - lane.served > Batcher::kStarvation, lane.priority,
                         next_item(lane, true)->result.live, lane.begun != nullptr, ~lane.turn);
}

}  // namespace

Batcher::Item::~Item() {
  if (request) request->settle(std::nullopt);
}

void Batcher::set_model(int batch, engine::Size input) {
  const std::lock_guard<std::mutex> lock(mutex_);
  batch_ = static_cast<std::size_t>(batch);
  input_ = input;
  for (Lane& lane : lanes_) lane.taken = 0;
  requests_.taken = 0;
  left_.notify_all();
}

engine::Size Batcher::input() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return input_;
}

Lane* Batcher::add_lane(Meter& meter, sources::Priority priority) {
  const std::lock_guard<std::mutex> lock(mutex_);
  Lane& lane = lanes_.emplace_back();
  lane.meter = &meter;
  lane.served = now_();
  lane.priority = priority;
  return &lane;
}

void Batcher::set_priority(Lane* lane, sources::Priority priority) {
  const std::lock_guard<std::mutex> lock(mutex_);
  lane->priority = priority;
}

void Batcher::push(Lane* lane, ItemPtr item) {
  Dropped dropped;
  std::unique_lock<std::mutex> lock(mutex_);
  const bool live = item->result.live;
  const std::size_t limit = live_frame_limit(item->pool_size);
  // Together the files hold a little more than a batch, so that the next is ready when this one is taken.
  if (!live) left_.wait(lock, [&] { return lane->closed || lane->queue.size() < batch_ / open_lanes() + 2; });
  if (lane->closed) return;
  lane->live = live;
  item->lane = lane;
  item->queued = now_();
  lane->queue.push_back(std::move(item));
  if (live && lane->queue.size() + lane->in_flight > limit) drop_oldest(*lane, now_(), dropped);
  drop_stale(*lane, now_(), dropped);
  arrived_.notify_one();
}

void Batcher::close(Lane* lane) {
  const std::lock_guard<std::mutex> lock(mutex_);
  lane->closed = true;
  left_.notify_all();
  arrived_.notify_one();
}

bool Batcher::wait_until_empty(Lane* lane, Time deadline) {
  std::unique_lock<std::mutex> lock(mutex_);
  return left_.wait_until(lock, deadline, [&] { return lane->queue.empty() && lane->in_flight == 0; });
}

void Batcher::drain(Lane* lane, Time deadline) {
  wait_until_empty(lane, deadline);
  Dropped dropped;
  const std::lock_guard<std::mutex> lock(mutex_);
  while (!lane->queue.empty()) drop_oldest(*lane, now_(), dropped);
  lane->drained = interrupted_ = true;
  arrived_.notify_one();
}

bool Batcher::is_drained(const Lane* lane) const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return lane->drained;
}

void Batcher::remove_lane(Lane* lane) {
  std::unique_lock<std::mutex> lock(mutex_);
  left_.wait(lock, [&] { return lane->in_flight == 0; });
  lanes_.remove_if([&](const Lane& other) { return &other == lane; });
}

std::shared_ptr<Request> Batcher::request(Query query) {
  const auto item = std::make_shared<Item>();
  item->regions = query.regions.empty() ? std::vector{hal::whole(query.frame)} : std::move(query.regions);
  item->result.frame = std::move(query.frame);
  item->result.still = true;
  item->lane = &requests_;
  item->queued = now_();
  item->expires = query.expires;
  item->request = std::make_shared<Request>();

  Dropped dropped;
  const std::lock_guard<std::mutex> lock(mutex_);
  drop_expired(requests_, item->queued, dropped);
  if (requests_.queue.size() < kMaxRequests) requests_.queue.push_back(item);
  arrived_.notify_one();
  return item->request;
}

Batcher::Batch Batcher::take(std::optional<Time> limit) {
  Dropped dropped;
  std::unique_lock<std::mutex> lock(mutex_);
  while (!std::exchange(interrupted_, false)) {
    const std::optional<Time> when = due();
    const Time now = now_();
    if (when && *when <= now) return fill(dropped);
    if (limit && *limit <= now) break;
    if (when || limit)
      arrived_.wait_until(lock, std::min(when.value_or(Time::max()), limit.value_or(Time::max())));
    else
      arrived_.wait(lock);
  }
  return {};
}

Batcher::Batch Batcher::take_if_full() {
  Dropped dropped;
  const std::lock_guard<std::mutex> lock(mutex_);
  return ready() >= batch_ ? fill(dropped) : Batch();
}

void Batcher::finish(Item& item, bool delivered) {
  item.result.frame = {};
  Lane& lane = *std::exchange(item.lane, nullptr);
  if (item.request)
    item.request->settle(std::nullopt);
  else if (delivered && item.regions.empty())
    lane.meter->update([](CameraStatus& status) { ++status.still; });
  else if (delivered)
    lane.meter->count_result(now_() - item.captured);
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

bool Batcher::has_room_for_files() const {
  std::size_t frames = 0;
  for (const Lane& lane : lanes_) frames += lane.live ? 0 : lane.in_flight;
  return frames < kFileBatchesInFlight * batch_;
}

std::size_t Batcher::ready() const {
  const bool room = has_room_for_files();
  std::size_t slots = slots_ready(requests_, true);
  for (const Lane& lane : lanes_) slots += slots_ready(lane, room);
  return slots;
}

std::optional<Batcher::Time> Batcher::due() const {
  // Someone waits for a request. Those that come while the model is busy make up the next batch.
  if (const Item* item = next_item(requests_, true)) return item->queued;
  const bool room = has_room_for_files();
  std::optional<Time> oldest;
  bool more_soon = false;  // A live camera that has just given a frame will not give another in time.
  for (const Lane& lane : lanes_) {
    const Item* item = next_item(lane, room);
    more_soon |= !lane.closed && (item == nullptr || !item->result.live);
    if (item != nullptr && (!oldest || item->queued < *oldest)) oldest = item->queued;
  }
  if (oldest && more_soon && ready() < batch_)
    *oldest += std::chrono::duration_cast<sources::SteadyClock::duration>(kDeadline);
  return oldest;
}

Lane* Batcher::next_lane(Time now) {
  const bool room = has_room_for_files();
  Lane* best = nullptr;
  for (Lane& lane : lanes_)
    if (next_item(lane, room) != nullptr && (best == nullptr || rank(lane, now) > rank(*best, now)))
      best = &lane;
  if (next_item(requests_, true) == nullptr) return best;
  const bool yields = best != nullptr && (next_item(*best, true)->result.live || best->turn < requests_.turn);
  const Time since = std::max(requests_.served, next_item(requests_, true)->queued);
  return yields && now - since <= kRequestStarvation ? best : &requests_;
}

Batcher::Batch Batcher::fill(Dropped& dropped) {
  const Time now = now_();
  for (Lane& lane : lanes_) drop_stale(lane, now, dropped);
  drop_expired(requests_, now, dropped);
  Batch batch;
  for (std::size_t free_slots = batch_; free_slots > 0;) {
    Lane* lane = next_lane(now);
    if (lane == nullptr) break;
    if (!lane->begun) begin_next(*lane, now);
    const std::size_t count = std::min(lane->begun->regions.size() - lane->taken, free_slots);
    batch.push_back({lane->begun, lane->taken, count});
    lane->taken += count;
    free_slots -= count;
    if (batch.back().is_last()) lane->begun.reset();
    lane->served = now;
    lane->turn = ++turns_;
  }
  left_.notify_all();
  return batch;
}

}  // namespace saccade::batching
