#include "pipelines/history/store.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>
#include <vector>

#include "pipelines/core/wall_clock.h"

namespace saccade::history {
namespace {

constexpr int kFormat = 1;
constexpr const char* kTables = R"(
  CREATE TABLE series (id INTEGER PRIMARY KEY, source TEXT NOT NULL, type TEXT NOT NULL, name TEXT NOT NULL,
    direction TEXT NOT NULL, label TEXT NOT NULL, direction_name TEXT NOT NULL, total INTEGER NOT NULL);
  CREATE TABLE events (id INTEGER PRIMARY KEY, series INTEGER NOT NULL, time INTEGER NOT NULL,
    counted INTEGER NOT NULL, json TEXT NOT NULL);
  CREATE TABLE by_series (series INTEGER, time INTEGER, id INTEGER, PRIMARY KEY (series, time, id)) WITHOUT ROWID;
  CREATE TABLE hours (start INTEGER, series INTEGER, count INTEGER NOT NULL, PRIMARY KEY (start, series))
    WITHOUT ROWID;
  CREATE TABLE progress (folded INTEGER NOT NULL, running INTEGER NOT NULL);
  INSERT INTO progress VALUES (0, 0);
)";

/// It bounds what each query has to scan.
constexpr std::int64_t kMostUnfolded = 2000;
constexpr std::int64_t kPageBytes = 4096;
constexpr std::int64_t kEventBytes = 300;  // roughly
constexpr std::int64_t kLargestNumber = (std::int64_t{1} << 62) - 1;
/// In hundredths of `max_size`. The rest is for the log, and the gap lets deleting be done in spells.
constexpr std::int64_t kHighWater = 85, kLowWater = 83;

/// A transaction needs as much log as it frees.
std::int64_t deleted_at_once(const Settings& settings) {
  return std::clamp<std::int64_t>(settings.max_size / 100 / kEventBytes, 10, 2000);
}

std::int64_t log_pages(const Settings& settings) {
  return std::clamp<std::int64_t>(settings.max_size / 25 / kPageBytes, 2, 1000);
}

std::int64_t sane(std::int64_t number) {
  if (number < 0 || number > kLargestNumber) throw sqlite::Failure("it holds a number that is out of range");
  return number;
}

}  // namespace

Key key_of(const rules::Event& event) {
  return {event.source, name_of(event.type), event.name,
          event.type == rules::EventType::cross ? name_of(event.direction) : "", event.label};
}

Store::Store(const std::string& path) : path_(path), database_(path, sqlite::Database::Mode::write) {
  const std::int64_t format = database_.number("PRAGMA user_version");
  if (format > kFormat)
    throw Error(fmt::format("a later saccade wrote it (format {}; this one reads {})", format, kFormat));
  if (format == 0)
    database_.run(
        fmt::format("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN; {} PRAGMA "
                    "user_version = {}; COMMIT",
                    kTables, kFormat));
  // A commit is safe from a kill at once, and from a power cut when the kernel has written it.
  database_.run("PRAGMA synchronous = NORMAL");

  interrupted_ = database_.number("SELECT running FROM progress") != 0;
  folded_ = sane(database_.number("SELECT folded FROM progress"));
  last_ = std::max(folded_, sane(database_.number("SELECT max(id) FROM events")));
  fold();
  sqlite::Statement rows =
      database_.prepare("SELECT source, type, name, direction, label, id, total, direction_name FROM series");
  while (rows.step())
    series_[Key(rows.text(0), rows.text(1), rows.text(2), rows.text(3), rows.text(4))] = {
        rows.number(5), sane(rows.number(6)), std::string(rows.text(7))};
}

void Store::configure(const Settings& settings) {
  settings_ = settings;
  database_.run(fmt::format("PRAGMA wal_autocheckpoint = {}", log_pages(settings)));
}

Time Store::last_time() const { return database_.number("SELECT time FROM events ORDER BY id DESC LIMIT 1"); }

std::map<Key, std::int64_t> Store::totals() const {
  std::map<Key, std::int64_t> totals;
  for (const auto& [key, series] : series_)
    if (series.total > 0) totals[key] = series.total;
  return totals;
}

Store::Series& Store::series_of(const Key& key) {
  Series& series = series_[key];
  if (series.id != 0) return series;
  const auto& [source, type, name, direction, label] = key;
  database_.prepare("INSERT INTO series VALUES (NULL, ?, ?, ?, ?, ?, '', 0)")
      .with(source, type, name, direction, label)
      .step();
  series.id = database_.number("SELECT last_insert_rowid()");
  return series;
}

void Store::add_to_hour(Time start, std::int64_t series, std::int64_t count) {
  if (count == 0) return;
  database_
      .prepare(
          "REPLACE INTO hours VALUES (?1, ?2,"
          " ?3 + ifnull((SELECT count FROM hours WHERE start = ?1 AND series = ?2), 0))")
      .with(start, series, count)
      .step();
}

void Store::carry_over(const std::map<Key, Balance>& balances) {
  database_.run("BEGIN IMMEDIATE; UPDATE progress SET running = 1");
  for (const auto& balance : balances) series_of(balance.first);
  for (auto& [key, series] : series_) {
    const auto found = balances.find(key);
    const Balance balance = found != balances.end() ? found->second : Balance{};
    const std::int64_t unknown = balance.total - std::exchange(series.total, balance.total);
    if (unknown == 0) continue;
    database_.prepare("UPDATE series SET total = ? WHERE id = ?").with(series.total, series.id).step();
    if (unknown < 0) continue;
    const std::int64_t dated = std::clamp<std::int64_t>(balance.dated, 0, unknown);
    add_to_hour(hour_start(balance.time), series.id, dated);
    add_to_hour(0, series.id, unknown - dated);
  }
  database_.run("COMMIT");
}

void Store::append(const std::deque<outputs::NumberedEvent>& events) {
  if (events.empty()) return;
  database_.run("BEGIN IMMEDIATE");
  sqlite::Statement insert = database_.prepare("INSERT INTO events VALUES (?, ?, ?, ?, ?)");
  for (const outputs::NumberedEvent& numbered : events) {
    const rules::Event& event = numbered.event;
    Series& series = series_of(key_of(event));
    if (std::exchange(series.direction_name, event.direction_name) != event.direction_name)
      database_.prepare("UPDATE series SET direction_name = ? WHERE id = ?")
          .with(event.direction_name, series.id)
          .step();
    const bool has_total = event.type == rules::EventType::enter || event.type == rules::EventType::cross;
    const std::int64_t counted = has_total ? std::max<std::int64_t>(event.count - series.total, 0) : 0;
    series.total += counted;
    insert
        .with(++last_, series.id, time_of(event.time), counted,
              outputs::to_json_line(numbered, outputs::Frames::plain))
        .step();
  }
  database_.run("COMMIT");
}

void Store::fold() {
  if (folded_ == last_) return;
  database_.run("BEGIN IMMEDIATE");
  database_.prepare("INSERT INTO by_series SELECT series, time, id FROM events WHERE id > ?")
      .with(folded_)
      .step();
  std::map<std::pair<Time, std::int64_t>, std::int64_t> hours;
  sqlite::Statement rows =
      database_.prepare("SELECT time, series, counted FROM events WHERE id > ? AND counted > 0");
  for (rows.with(folded_); rows.step();) {
    std::int64_t& count = hours[{hour_start(rows.number(0)), rows.number(1)}];
    count = sane(count + sane(rows.number(2)));
  }
  sqlite::Statement add_to_total = database_.prepare("UPDATE series SET total = total + ? WHERE id = ?");
  for (const auto& [place, count] : hours) {
    add_to_hour(place.first, place.second, count);
    add_to_total.with(count, place.second).step();
  }
  database_.prepare("UPDATE progress SET folded = ?").with(last_).step();
  database_.run("COMMIT");
  folded_ = last_;
}

/// `rows` gives the series, time and id of each.
void Store::delete_events(sqlite::Statement& rows) {
  std::vector<std::array<std::int64_t, 3>> doomed;
  while (rows.step()) doomed.push_back({rows.number(0), rows.number(1), rows.number(2)});
  if (doomed.empty()) return;
  sqlite::Statement from_index =
      database_.prepare("DELETE FROM by_series WHERE series = ? AND time = ? AND id = ?");
  sqlite::Statement from_events = database_.prepare("DELETE FROM events WHERE id = ?");
  for (const auto& [series, time, id] : doomed) {
    from_index.with(series, time, id).step();
    from_events.with(id).step();
    last_deleted_ = std::max(last_deleted_, id);
  }
}

/// An event from before the clock was set goes once a later one has gone.
bool Store::expire(Time now) {
  fold();
  const std::int64_t before = database_.number("SELECT total_changes()");
  database_.run("BEGIN IMMEDIATE");
  sqlite::Statement rows = database_.prepare(
      "SELECT series, time, by_series.id FROM series CROSS JOIN by_series ON series = series.id"
      " WHERE time < ? AND (time >= ? OR by_series.id < ?) LIMIT ?");
  delete_events(rows.with(now - settings_.max_age.count(), std::chrono::milliseconds(kClockIsSet).count(),
                          last_deleted_, deleted_at_once(settings_)));
  database_.run("COMMIT");
  return database_.number("SELECT total_changes()") != before;
}

/// Hourly counts go only when they leave the events less than a quarter of the room.
bool Store::shrink() {
  if (last_ - folded_ >= kMostUnfolded) fold();
  shrinking_ = database_.bytes_in_use() > settings_.max_size / 100 * (shrinking_ ? kLowWater : kHighWater);
  if (!shrinking_) return give_back_room();
  fold();
  const std::int64_t before = database_.number("SELECT total_changes()"), count = deleted_at_once(settings_);
  const auto deleted_any = [&] { return database_.number("SELECT total_changes()") != before; };
  database_.run("BEGIN IMMEDIATE");
  const std::int64_t first = database_.number("SELECT min(id) FROM events");
  if (first == 0 || last_ - first < settings_.max_size / 4 / kEventBytes)
    database_.prepare("DELETE FROM hours WHERE start IN (SELECT start FROM hours ORDER BY start LIMIT ?)")
        .with(count)
        .step();
  if (!deleted_any())
    delete_events(database_.prepare("SELECT series, time, id FROM events ORDER BY id LIMIT ?").with(count));
  database_.run("COMMIT");
  return deleted_any();
}

/// After the limit has been lowered; and for queries that follow so closely that the log can never start
/// again.
bool Store::give_back_room() {
  const std::int64_t pages = database_.number("PRAGMA page_count");
  const bool too_long = pages * kPageBytes > settings_.max_size / 10 * 9;
  if (too_long) database_.run("PRAGMA incremental_vacuum(256)");
  std::error_code ignored;
  const auto log_bytes = static_cast<std::int64_t>(std::filesystem::file_size(path_ + "-wal", ignored));
  if (too_long || log_bytes > 2 * log_pages(settings_) * kPageBytes)
    database_.run("PRAGMA wal_checkpoint(TRUNCATE)");
  return database_.number("PRAGMA page_count") < pages;
}

void Store::close() {
  fold();
  database_.run("UPDATE progress SET running = 0");
}

}  // namespace saccade::history
