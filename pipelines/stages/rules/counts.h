// How many have entered each zone and crossed each line, kept in a file across restarts.
#pragma once

#include <cstdint>
#include <ctime>
#include <map>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <tuple>

#include "pipelines/health/alarms.h"
#include "pipelines/stages/rules/event.h"
#include "pipelines/stages/rules/saved_file.h"

namespace saccade::rules {

/// For any thread.
class Counts {
 public:
  /// Source, type, name, direction (empty for a zone) and label.
  using Key = std::tuple<std::string, std::string, std::string, std::string, std::string>;
  struct Tally {
    std::int64_t total = 0;
    std::string day;  ///< Of the last one counted.
    std::int64_t on_day = 0;
  };

  /// A damaged file is set aside with a warning. Throws InputError for a file of a later version.
  Counts(std::string path, health::Alarms& alarms);

  /// Counts an `enter` or a `cross`, and gives it its running total. Other events are left alone.
  void add(Event& event);

  /// Follows the calendar. Call it every second or so.
  void tick();

  /// Of every label.
  std::int64_t crossings(const std::string& source, const std::string& line, Side direction) const;

  /// A list of {source, type, name, direction, label, total, today}. A day is the machine's local one.
  nlohmann::ordered_json report() const;

  std::map<Key, Tally> tallies() const;
  /// Raises a total that a crash kept from being saved. The last of those was counted at `time`.
  void catch_up(const Key& key, std::int64_t total, std::time_t time);
  const std::string& path() const { return path_; }

 private:
  static nlohmann::ordered_json row_of(const Key& key, const Tally& tally);
  void follow_clock();
  void describe(nlohmann::ordered_json& file) const;
  void read(const nlohmann::json& file);

  const std::string path_;
  mutable std::mutex mutex_;
  std::map<Key, Tally> tallies_;
  std::string today_;                              ///< Never before the latest day in `tallies_`.
  std::time_t last_reading_ = std::time(nullptr);  ///< Of the clock.
  SavedFile file_;
};

}  // namespace saccade::rules
