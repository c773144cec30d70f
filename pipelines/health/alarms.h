// What is wrong with the service. One cause, such as a full disk, is one alarm, however many meet it.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace saccade::health {

/// docs/service.md says what each means.
enum class Alarm { disk_full, write_failed, delivery_refused, data_lost, overloaded, record_stream_down };

/// A disk that takes longer over one call has hung.
constexpr std::chrono::seconds kDiskPatience{10};

struct AlarmStatus {
  std::string name;
  bool active = false;
  std::int64_t raised = 0;  ///< How many times.
  std::string message;
};

class DiskCall;

/// Any thread may call it.
class Alarms {
 public:
  Alarms();

  /// For what is over as soon as it has happened. The alarm lasts for its usual time.
  void pulse(Alarm alarm, const std::string& message);

  /// About once a second. Raises `write_failed` for each DiskCall that has hung, and ends the alarms that
  /// have had no fault for a while: on a nearly full disk, writes fail and succeed by turns.
  void settle();

  /// For how long that thread has been in its DiskCall; 0 where it is in none.
  std::chrono::steady_clock::duration disk_wait_of(std::thread::id thread) const;

  /// The inactive ones too.
  std::vector<AlarmStatus> all() const;

 private:
  friend class Fault;
  friend class DiskCall;
  struct State {
    AlarmStatus status;
    std::map<const void*, std::string> faults;  ///< Their messages.
    std::chrono::steady_clock::time_point last_raised;
  };

  /// `fault` is null for a pulse.
  void raise(Alarm alarm, const std::string& message, const void* fault);
  void clear(const void* fault);
  /// It needs the lock.
  void raise_locked(Alarm alarm, const std::string& message, const void* fault);

  mutable std::mutex mutex_;
  std::map<Alarm, State> states_;
  std::map<std::thread::id, const DiskCall*> disk_calls_;
};

/// One thing that can go wrong. It holds an alarm up from `raise` until it is cleared or destroyed.
class Fault {
 public:
  explicit Fault(Alarms& alarms) : alarms_(alarms) {}
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;
  ~Fault() { clear(); }

  void raise(Alarm alarm, const std::string& message) { alarms_.raise(alarm, message, this); }
  void clear() { alarms_.clear(this); }

  /// `disk_full` or `write_failed`, as `error`, an errno, has it. `cause` replaces its words.
  void raise_for_write(const std::string& path, int error, const std::string& cause = "");

 private:
  Alarms& alarms_;
};

/// Says that this thread is using a disk for as long as it lasts. After kDiskPatience, it holds
/// `write_failed` up. A thread has one at a time.
class DiskCall {
 public:
  /// `path` must outlive it.
  DiskCall(Alarms& alarms, const std::string& path);
  DiskCall(const DiskCall&) = delete;
  DiskCall& operator=(const DiskCall&) = delete;
  ~DiskCall();

 private:
  friend class Alarms;

  Alarms& alarms_;
  const std::string& path_;
  const std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

}  // namespace saccade::health
