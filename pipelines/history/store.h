// The history's file, as its one writer sees it.
//
// A series is the events that share a camera, type, name, direction and label. Every query is a merge of some
// series, so one index serves them all. New events are only appended, which dirties a page or two. They are
// folded into the index and the hourly counts later, many at a time, and until then readers scan them.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "pipelines/history/calendar.h"
#include "pipelines/history/settings.h"
#include "pipelines/outputs/message.h"
#include "pipelines/sqlite/database.h"
#include "pipelines/stages/rules/counts.h"

namespace saccade::history {

using Key = rules::Counts::Key;

Key key_of(const rules::Event& event);

/// Everything throws sqlite::Failure, after which the store is fit only to be destroyed.
class Store {
 public:
  /// Throws Error for a file that a later saccade wrote.
  explicit Store(const std::string& path);

  /// The last run did not close it, so the running totals may have been saved earlier or later than this.
  bool interrupted() const { return interrupted_; }
  Time last_time() const;
  /// The running totals that it has accounted for.
  std::map<Key, std::int64_t> totals() const;

  /// What was counted without the history's knowledge: `dated` of them at `time`, and the rest who knows
  /// when.
  struct Balance {
    std::int64_t total = 0, dated = 0;
    Time time = 0;
  };
  /// Makes these its running totals, and any other 0. What is beyond its own is added to the hourly counts.
  void carry_over(const std::map<Key, Balance>& balances);

  void configure(const Settings& settings);
  /// A gap in an event's running total is counted with it, so that the counts survive the loss of events.
  void append(const std::deque<outputs::NumberedEvent>& events);
  void fold();
  /// Each deletes a few of what is beyond its limit, and returns whether there may be more.
  bool expire(Time now);
  bool shrink();
  void close();

 private:
  struct Series {
    std::int64_t id = 0, total = 0;
    std::string direction_name;
  };

  Series& series_of(const Key& key);
  void add_to_hour(Time start, std::int64_t series, std::int64_t count);
  void delete_events(sqlite::Statement& rows);
  bool give_back_room();

  const std::string path_;
  sqlite::Database database_;
  Settings settings_;
  std::map<Key, Series> series_;
  std::int64_t last_ = 0;          ///< The newest event's id.
  std::int64_t folded_ = 0;        ///< That of the newest in the index.
  std::int64_t last_deleted_ = 0;  ///< The highest that has been deleted.
  bool interrupted_ = false, shrinking_ = false;
};

}  // namespace saccade::history
