// Queries of the history's file.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "pipelines/history/calendar.h"
#include "pipelines/sqlite/database.h"

namespace saccade::history {

/// What is empty admits everything.
struct Filter {
  std::string camera, label, name;
  std::vector<std::string> types;
  Time from = std::numeric_limits<Time>::min();
  Time to = std::numeric_limits<Time>::max();  ///< The first moment that is left out.
};

/// An event's time and id, which is their order.
using Cursor = std::pair<Time, std::int64_t>;

struct EventPage {
  std::vector<std::string> events;  ///< As outputs send them, newest first.
  std::optional<Cursor> next;
};

struct SeriesName {
  std::string source, type, name, direction, direction_name, label;
};
using SeriesById = std::unordered_map<std::int64_t, SeriesName>;

enum class Period { hour, day };

struct CountRow {
  Time start;
  std::int64_t series, count;
};

struct CountTable {
  SeriesById series;
  std::vector<CountRow> rows;  ///< By start, and then by series.
};

constexpr std::size_t kMaxCountRows = 250'000;

/// It sees the file as of one moment, and never holds up the writer. Everything throws sqlite::Failure.
class Reader {
 public:
  explicit Reader(const std::string& path);

  /// Its cost is a seek for each series that the filter admits and for each event of the page, however many
  /// events there are.
  EventPage events(const Filter& filter, std::optional<Cursor> after, std::size_t limit);
  /// Of the hours that overlap the filter's times. Throws InputError beyond `kMaxCountRows`.
  CountTable counts(const Filter& filter, Period period);
  SeriesById series(const Filter& filter);

 private:
  sqlite::Database database_;
  std::int64_t folded_ = 0;
};

}  // namespace saccade::history
