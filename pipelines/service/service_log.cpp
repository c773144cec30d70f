#include "pipelines/service/service_log.h"

#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/problems.h"

namespace saccade::service {
namespace {

constexpr int kBurst = 3;
constexpr std::chrono::minutes kWindow{10};
constexpr std::size_t kMaxRemembered = 4096;

bool standard_error_is_the_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream != nullptr && fstat(STDERR_FILENO, &status) == 0 &&
         stream == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

}  // namespace

ServiceLog::ServiceLog() : journal_(standard_error_is_the_journal()) {
  log::set_sink([this](log::Level level, const std::string& message) { take(level, message); });
}

ServiceLog::~ServiceLog() {
  log::set_sink({});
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

void ServiceLog::emit(log::Level level, const std::string& message) const {
  constexpr const char* kNames[] = {"debug", "info", "warning", "error"};
  constexpr int kPriorities[] = {LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR};
  const int index = static_cast<int>(level);
  const std::string line = printable(message);  // a name with a newline in it stays on its line
  if (journal_ &&
      sd_journal_send("MESSAGE=%s", line.c_str(), "PRIORITY=%d", kPriorities[index], nullptr) >= 0)
    return;
  std::fprintf(stderr, "%s: %s\n", kNames[index], line.c_str());
}

}  // namespace saccade::service
