// Faults of the storage. One cause, such as a full disk, is one alarm, however many writers meet it.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace saccade::outputs {

struct Alarm {
  std::string name;  ///< disk_full or write_failed.
  bool active = false;
  std::int64_t raised = 0;  ///< How many times.
  std::string message;
};

/// Any thread may call it.
class Alarms {
 public:
  Alarms();

  /// `writer` could not write `path`. `error` is an errno, and `cause` replaces its words.
  void write_failed(const std::string& writer, const std::string& path, int error,
                    const std::string& cause = "");
  /// `writer` has succeeded, or has gone.
  void clear(const std::string& writer);

  /// For writers that do not report here, such as clips: a `folder` that is all but full counts as a failure
  /// of `writer`, and any other as a success.
  void check_room(const std::string& writer, const std::string& folder);

  /// Ends the alarms that every writer has been clear of for a few seconds. On a nearly full disk, writes
  /// fail and succeed by turns.
  void settle();

  /// The inactive ones too.
  std::vector<Alarm> all() const;

 private:
  struct State {
    Alarm alarm;
    std::set<std::string> writers;
    std::chrono::steady_clock::time_point last_failure;
  };

  mutable std::mutex mutex_;
  State disk_full_, write_failed_;
};

}  // namespace saccade::outputs
