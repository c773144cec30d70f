#include "pipelines/service/service_log.h"

#include "base/problems.h"
#include "pipelines/service/log_queue.h"

namespace saccade::service {
namespace {

constexpr int kBurst = 3;
constexpr std::chrono::minutes kWindow{10};
constexpr std::size_t kMaxRemembered = 4096;

void emit(log::Level level, const std::string& message) {
  log_queue().write(level, printable(message));  // a name with a newline in it stays on its line
}

}  // namespace

ServiceLog::ServiceLog() {
  log_queue();  // Its thread starts while there is surely room for one.
  log::set_sink([this](log::Level level, const std::string& message) { take(level, message); });
}

ServiceLog::~ServiceLog() {
  log::set_sink([](log::Level level, const std::string& message) { log_queue().write(level, message); });
  flush();
}

void ServiceLog::tick() { forget(kWindow); }

void ServiceLog::flush() { forget(Clock::duration::min()); }

void ServiceLog::take(log::Level level, const std::string& message) {
  const std::lock_guard<std::mutex> lock(mutex_);
  const std::pair key(level, message);
  if (level != log::Level::debug && (recent_.size() < kMaxRemembered || recent_.count(key) != 0)) {
    Repeats& repeats = recent_.try_emplace(key, Repeats{Clock::now()}).first->second;
    if (++repeats.count > kBurst) return;
  }
  emit(level, message);
}

void ServiceLog::forget(Clock::duration older_than) {
  const std::lock_guard<std::mutex> lock(mutex_);
  for (auto at = recent_.begin(); at != recent_.end();) {
    const auto& [key, repeats] = *at;
    const bool old = Clock::now() - repeats.since > older_than;
    if (old && repeats.count > kBurst)
      emit(key.first, fmt::format("{} (and {} more times)", key.second, repeats.count - kBurst));
    at = old ? recent_.erase(at) : std::next(at);
  }
}

}  // namespace saccade::service
