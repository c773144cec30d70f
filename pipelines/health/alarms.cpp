#include "pipelines/health/alarms.h"

#include <cerrno>
#include <cstring>

#include "base/log.h"

namespace saccade::health {
namespace {

struct AlarmKind {
  const char* name;
  std::chrono::seconds lasts;  ///< After it was last raised.
  const char* over;            ///< For the log.
};

AlarmKind kind_of(Alarm alarm) {
  using std::chrono::seconds;
  switch (alarm) {
    case Alarm::disk_full: return {"disk_full", seconds(3), "writing has resumed"};
    case Alarm::write_failed: return {"write_failed", seconds(3), "writing has resumed"};
    case Alarm::delivery_refused: return {"delivery_refused", seconds(3), "messages are accepted again"};
    case Alarm::data_lost: return {"data_lost", seconds(30), "nothing more is being lost"};
    case Alarm::overloaded: return {"overloaded", seconds(3), "the detector is keeping up again"};
    case Alarm::record_stream_down: return {"record_stream_down", seconds(3), "recording has resumed"};
  }
  return {};
}

}  // namespace

Alarms::Alarms() {
  for (int index = 0; const char* name = kind_of(static_cast<Alarm>(index)).name; ++index)
    states_[static_cast<Alarm>(index)].status.name = name;
}

void Alarms::pulse(Alarm alarm, const std::string& message) { raise(alarm, message, nullptr); }

void Alarms::raise(Alarm alarm, const std::string& message, const void* fault) {
  const std::lock_guard lock(mutex_);
  raise_locked(alarm, message, fault);
}

void Alarms::raise_locked(Alarm alarm, const std::string& message, const void* fault) {
  for (auto& entry : states_) entry.second.faults.erase(fault);
  State& state = states_.at(alarm);
  if (fault != nullptr) state.faults[fault] = message;
  state.last_raised = std::chrono::steady_clock::now();
  state.status.message = message;
  if (state.status.active) return;
  state.status.active = true;
  ++state.status.raised;
  log::error("alarm {}: {}", kind_of(alarm).name, message);
}

void Alarms::clear(const void* fault) {
  const std::lock_guard lock(mutex_);
  for (auto& entry : states_) entry.second.faults.erase(fault);
}

void Alarms::settle() {
  const std::lock_guard lock(mutex_);
  for (const auto& entry : disk_calls_)
    if (const DiskCall* call = entry.second; std::chrono::steady_clock::now() - call->began_ > kDiskPatience)
      raise_locked(Alarm::write_failed, call->path_ + ": the disk does not answer", call);
  for (auto& [alarm, state] : states_) {
    if (!state.status.active || !state.faults.empty()) continue;
    if (std::chrono::steady_clock::now() - state.last_raised < kind_of(alarm).lasts) continue;
    state.status.active = false;
    log::info("{}", kind_of(alarm).over);
  }
}

std::chrono::steady_clock::duration Alarms::disk_wait_of(std::thread::id thread) const {
  const std::lock_guard lock(mutex_);
  const auto found = disk_calls_.find(thread);
  if (found == disk_calls_.end()) return {};
  return std::chrono::steady_clock::now() - found->second->began_;
}

std::vector<AlarmStatus> Alarms::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<AlarmStatus> all;
  for (const auto& entry : states_) {
    const State& state = entry.second;
    all.push_back(state.status);
    if (!state.faults.empty()) all.back().message = state.faults.begin()->second;
  }
  return all;
}

void Fault::raise_for_write(const std::string& path, int error, const std::string& cause) {
  raise(error == ENOSPC || error == EDQUOT ? Alarm::disk_full : Alarm::write_failed,
        fmt::format("{}: {}", path, cause.empty() ? std::strerror(error) : cause));
}

DiskCall::DiskCall(Alarms& alarms, const std::string& path) : alarms_(alarms), path_(path) {
  const std::lock_guard lock(alarms_.mutex_);
  alarms_.disk_calls_[std::this_thread::get_id()] = this;
}

DiskCall::~DiskCall() {
  const std::lock_guard lock(alarms_.mutex_);
  alarms_.disk_calls_.erase(std::this_thread::get_id());
  alarms_.states_.at(Alarm::write_failed).faults.erase(this);
}

}  // namespace saccade::health
