#include "pipelines/history/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <queue>

namespace saccade::history {
namespace {

/// Rows come almost in order, so their place is nearly always at or near the end.
void add_count(const CountRow& row, std::vector<CountRow>& rows) {
  const auto precedes = [](const CountRow& a, const CountRow& b) {
    return a.start != b.start ? a.start < b.start : a.series < b.series;
  };
  const auto place = rows.empty() || precedes(rows.back(), row)
                         ? rows.end()
                         : std::lower_bound(rows.begin(), rows.end(), row, precedes);
  if (place == rows.end() || precedes(row, *place))
    rows.insert(place, row);
  else if (__builtin_add_overflow(place->count, row.count, &place->count))
    throw sqlite::Failure("it holds a count that is out of range");
  if (rows.size() > kMaxCountRows)
    throw InputError(
        fmt::format("the answer would have over {} rows; ask for less, or by=day", kMaxCountRows));
}

}  // namespace

Reader::Reader(const std::string& path) : database_(path, sqlite::Database::Mode::read) {
  database_.run("BEGIN");
  folded_ = database_.number("SELECT folded FROM progress");
}

SeriesById Reader::series(const Filter& filter) {
  sqlite::Statement rows = database_.prepare(
      "SELECT id, source, type, name, direction, direction_name, label FROM series"
      " WHERE ?1 IN ('', source) AND ?2 IN ('', label) AND ?3 IN ('', name)");
  const auto text = [&](int column) { return std::string(rows.text(column)); };
  SeriesById found;
  for (rows.with(filter.camera, filter.label, filter.name); rows.step();)
    if (filter.types.empty() || std::count(filter.types.begin(), filter.types.end(), rows.text(2)) != 0)
      found[rows.number(0)] = {text(1), text(2), text(3), text(4), text(5), text(6)};
  return found;
}

EventPage Reader::events(const Filter& filter, std::optional<Cursor> after, std::size_t limit) {
  constexpr std::int64_t kUnfolded = 0;  // in place of a series
  const Cursor bound{filter.to, 0}, end = std::min(after.value_or(bound), bound);
  const SeriesById wanted = series(filter);

  // Each series' newest that is yet to be given.
  std::priority_queue<std::pair<Cursor, std::int64_t>> heads;
  sqlite::Statement seek = database_.prepare(
      "SELECT time, id FROM by_series WHERE series = ? AND (time, id) < (?, ?) ORDER BY time DESC, id DESC "
      "LIMIT 1");
  const auto push_before = [&](const Cursor& cursor, std::int64_t id) {
    if (seek.with(id, cursor.first, cursor.second).step() && seek.number(0) >= filter.from)
      heads.push({{seek.number(0), seek.number(1)}, id});
  };
  for (const auto& entry : wanted) push_before(end, entry.first);
  sqlite::Statement unfolded = database_.prepare("SELECT time, id, series FROM events WHERE id > ?");
  for (unfolded.with(folded_); unfolded.step();) {
    const Cursor cursor{unfolded.number(0), unfolded.number(1)};
    if (cursor < end && cursor.first >= filter.from && wanted.count(unfolded.number(2)) != 0)
      heads.push({cursor, kUnfolded});
  }

  EventPage page;
  sqlite::Statement fetch = database_.prepare("SELECT json FROM events WHERE id = ?");
  while (!heads.empty() && page.events.size() < limit) {
    const auto [cursor, id] = heads.top();
    heads.pop();
    if (id != kUnfolded) push_before(cursor, id);
    if (!fetch.with(cursor.second).step())
      throw sqlite::Failure("its index names an event that is not there");
    page.events.emplace_back(fetch.text(0));
    page.next = heads.empty() ? std::nullopt : std::optional(cursor);
  }
  return page;
}

CountTable Reader::counts(const Filter& filter, Period period) {
  CountTable table{series(filter), {}};
  const Time from = filter.from == Filter().from ? filter.from : hour_start(filter.from);
  std::optional<Time> last_hour;
  Time start = 0;
  const auto add = [&](Time hour, std::int64_t id, std::int64_t count) {
    if (hour < from || hour >= filter.to || table.series.count(id) == 0) return;
    // The epoch stands for counts that have no date, in any time zone.
    if (std::exchange(last_hour, hour) != hour)
      start = period == Period::day && hour != 0 ? day_start(hour) : hour;
    add_count({start, id, count}, table.rows);
  };
  sqlite::Statement rows =
      database_.prepare("SELECT start, series, count FROM hours WHERE start >= ? AND start < ?");
  for (rows.with(from, filter.to); rows.step();) add(rows.number(0), rows.number(1), rows.number(2));
  rows = database_.prepare("SELECT time, series, counted FROM events WHERE id > ? AND counted > 0");
  for (rows.with(folded_); rows.step();) add(hour_start(rows.number(0)), rows.number(1), rows.number(2));
  return table;
}

}  // namespace saccade::history
