#include "pipelines/batching/dispatcher.h"

#include <algorithm>
#include <utility>

namespace saccade::batching {

void Dispatcher::add(Batcher::ItemPtr item) {
  const Batcher::Lane* lane = item->lane;
  Line& line = lines_[lane];
  line.items.push_back(std::move(item));
  advance(line);
  if (line.items.empty()) lines_.erase(lane);
}

void Dispatcher::advance() {
  for (auto entry = lines_.begin(); entry != lines_.end();) {
    advance(entry->second);
    entry = entry->second.items.empty() ? lines_.erase(entry) : std::next(entry);
  }
}

void Dispatcher::advance(Line& line) {
  for (; !line.items.empty(); line.items.pop_front()) {
    Batcher::Item& item = *line.items.front();
    if (!line.sequel.resume && on_result_) {
      const bool live = item.result.live;
      line.sequel = on_result_(std::move(item.result));
      if (live) line.deadline = sources::SteadyClock::now() + Batcher::kPatience;
      for (const auto& request : line.sequel.awaited) request->on_settled([this] { batcher_.interrupt(); });
    }
    if (line.sequel.resume && must_wait(line)) return;
    if (const std::function<void()> resume = end_wait(line)) resume();
    batcher_.finish(item, true);
  }
}

bool Dispatcher::must_wait(const Line& line) const {
  if (batcher_.is_drained(line.items.front()->lane)) return false;
  if (line.deadline && (line.items.size() > 1 || sources::SteadyClock::now() >= *line.deadline)) return false;
  const Requests& awaited = line.sequel.awaited;
  return !std::all_of(awaited.begin(), awaited.end(), [](const auto& request) { return request->settled(); });
}

std::function<void()> Dispatcher::end_wait(Line& line) {
  for (const auto& request : line.sequel.awaited) request->on_settled(nullptr);
  line.deadline.reset();
  return std::exchange(line.sequel, {}).resume;
}

std::optional<Batcher::Time> Dispatcher::deadline() const {
  std::optional<Batcher::Time> soonest;
  for (const auto& entry : lines_)
    if (entry.second.deadline && (!soonest || *entry.second.deadline < *soonest))
      soonest = entry.second.deadline;
  return soonest;
}

void Dispatcher::abandon() {
  for (auto& entry : std::exchange(lines_, {})) {
    end_wait(entry.second);
    for (const Batcher::ItemPtr& item : entry.second.items) batcher_.finish(*item, false);
  }
}

}  // namespace saccade::batching
