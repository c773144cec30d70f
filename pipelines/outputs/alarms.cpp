#include "pipelines/outputs/alarms.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/log.h"

namespace saccade::outputs {

constexpr std::chrono::seconds kQuietTime{3};
constexpr std::uint64_t kLeastRoom = 1 << 20;  // or a hundredth of a small disk

Alarms::Alarms() : disk_full_{{"disk_full"}}, write_failed_{{"write_failed"}} {}

void Alarms::write_failed(const std::string& writer, const std::string& path, int error,
                          const std::string& cause) {
  const std::lock_guard<std::mutex> lock(mutex_);
  State& state = error == ENOSPC || error == EDQUOT ? disk_full_ : write_failed_;
  state.writers.insert(writer);
  state.last_failure = std::chrono::steady_clock::now();
  Alarm& alarm = state.alarm;
  if (alarm.active) return;
  alarm.active = true;
  ++alarm.raised;
  alarm.message = fmt::format("{}: {}", path, cause.empty() ? std::strerror(error) : cause);
  log::error("alarm {}: {}; detection goes on, and writing is retried", alarm.name, alarm.message);
}

void Alarms::clear(const std::string& writer) {
  const std::lock_guard<std::mutex> lock(mutex_);
  for (State* state : {&disk_full_, &write_failed_}) state->writers.erase(writer);
}

void Alarms::check_room(const std::string& writer, const std::string& folder) {
  struct statvfs disk {};
  if (folder.empty() || statvfs(folder.c_str(), &disk) != 0) return clear(writer);
  const std::uint64_t block = disk.f_frsize, room = block * (geteuid() == 0 ? disk.f_bfree : disk.f_bavail);
  if (room < std::min<std::uint64_t>(kLeastRoom, block * disk.f_blocks / 100))
    write_failed(writer, folder, ENOSPC);
  else
    clear(writer);
}

void Alarms::settle() {
  const std::lock_guard<std::mutex> lock(mutex_);
  for (State* state : {&disk_full_, &write_failed_}) {
    if (!state->alarm.active || !state->writers.empty()) continue;
    if (std::chrono::steady_clock::now() - state->last_failure < kQuietTime) continue;
    state->alarm.active = false;
    log::info("writing has resumed");
  }
}

std::vector<Alarm> Alarms::all() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return {disk_full_.alarm, write_failed_.alarm};
}

}  // namespace saccade::outputs
