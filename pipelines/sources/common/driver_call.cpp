#include "pipelines/sources/common/driver_call.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <utility>

#include "base/log.h"

namespace saccade::sources {
namespace {

struct CallInProgress {
  std::string camera;
  DriverCall::Kind kind;
  SteadyClock::time_point start;
  bool logged = false;
};

struct CallRegistry {
  std::mutex mutex;
  std::condition_variable ended;
  std::map<std::uint64_t, CallInProgress> calls;  ///< By id, and so oldest first.
  std::uint64_t next_id = 0;
};

/// Never destroyed, since a stuck thread may return while the process exits.
CallRegistry& call_registry() {
  static auto& registry = *new CallRegistry;
  return registry;
}

/// The first opening may scan GStreamer's plugins, and a read may open the next file.
std::chrono::seconds time_allowed(DriverCall::Kind kind) {
  return std::chrono::seconds(kind == DriverCall::Kind::stop ? 10 : 30);
}

std::string cause_of(DriverCall::Kind kind) {
  const char* const verbs[] = {"opened", "read", "stopped"};
  return fmt::format("it cannot be {}: its driver has not answered for {} s, and saccade needs a restart",
                     verbs[static_cast<int>(kind)], time_allowed(kind).count());
}

}  // namespace

DriverCall::DriverCall(const std::string& camera, Kind kind) {
  CallRegistry& registry = call_registry();
  const std::lock_guard<std::mutex> lock(registry.mutex);
  id_ = registry.next_id++;
  registry.calls.emplace(id_, CallInProgress{camera, kind, SteadyClock::now()});
}

DriverCall::~DriverCall() {
  CallRegistry& registry = call_registry();
  const std::lock_guard<std::mutex> lock(registry.mutex);
  registry.calls.erase(id_);
  registry.ended.notify_all();
}

std::vector<StuckCall> stuck_driver_calls() {
  std::vector<StuckCall> stuck;
  std::vector<std::string> news;
  CallRegistry& registry = call_registry();
  std::unique_lock<std::mutex> lock(registry.mutex);
  const SteadyClock::time_point now = SteadyClock::now();
  for (auto& entry : registry.calls) {
    CallInProgress& call = entry.second;
    if (now - call.start < time_allowed(call.kind)) continue;
    stuck.push_back({call.camera, cause_of(call.kind), now - call.start});
    if (!std::exchange(call.logged, true)) news.push_back(with_name(call.camera, stuck.back().cause));
  }
  lock.unlock();
  for (const std::string& line : news) log::error("{}", line);
  return stuck;
}

bool await_driver_calls(const std::string& camera, Milliseconds patience) {
  CallRegistry& registry = call_registry();
  std::unique_lock<std::mutex> lock(registry.mutex);
  for (const std::uint64_t first_later = registry.next_id;;) {
    const auto oldest = std::find_if(registry.calls.begin(), registry.calls.end(), [&](const auto& entry) {
      return entry.first < first_later && entry.second.camera == camera;
    });
    if (oldest == registry.calls.end()) return true;
    const Milliseconds left = patience - (SteadyClock::now() - oldest->second.start);
    if (left.count() <= 0) return false;
    registry.ended.wait_for(lock, left);
  }
}

}  // namespace saccade::sources
