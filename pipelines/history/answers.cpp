#include "pipelines/history/answers.h"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <string_view>

#include "pipelines/core/result.h"
#include "pipelines/outputs/spreadsheet.h"

namespace saccade::history {
namespace {

using Json = nlohmann::ordered_json;

/// Small enough to stay in the cache, and for the allocator to use the same pages again.
constexpr std::size_t kPieceBytes = 48 << 10;
constexpr const char* kNotJson = "it holds an event that is not JSON";

std::string csv_row(const std::string& line) {
  Json event = Json::parse(line, nullptr, false);
  if (!event.is_object() || !event["time"].is_string() || event["box"].size() != 4 ||
      !event["box"].is_array())
    throw sqlite::Failure(kNotJson);
  const Time time = parse_time(event["time"].get<std::string>()).value_or(0);
  return outputs::event_row(std::move(event), std::chrono::milliseconds(time));
}

std::string json_start(Time start) { return "{\"start\":\"" + local_text(start) + "\","; }

std::string json_series(const SeriesName& series) {
  Json fields{{"source", series.source}, {"type", series.type}, {"name", series.name}};
  if (!series.direction.empty()) fields["direction"] = series.direction;
  if (!series.direction_name.empty()) fields["direction_name"] = series.direction_name;
  fields["label"] = series.label;
  const std::string object = json_text(fields);
  return object.substr(1, object.size() - 2) + ",\"count\":";
}

std::string csv_start(Time start) {
  return local_text(start) + "," + outputs::clock_cell(std::chrono::milliseconds(start)) + ",";
}

std::string csv_series(const SeriesName& series) {
  std::string cells;
  for (const std::string& name :
       {series.source, series.type, series.name, series.direction, series.direction_name, series.label})
    cells += outputs::text_cell(name) + ",";
  return cells;
}

}  // namespace

std::string cursor_text(const Cursor& cursor) { return fmt::format("{}_{}", cursor.first, cursor.second); }

std::optional<Cursor> parse_cursor(const std::string& text) {
  Cursor cursor;
  const char* end = text.data() + text.size();
  const char* middle = std::from_chars(text.data(), end, cursor.first).ptr;
  if (middle != end) std::from_chars(middle + 1, end, cursor.second);
  return cursor_text(cursor) == text ? std::optional(cursor) : std::nullopt;
}

std::string to_json(const EventPage& page) {
  std::string text = "{\"events\":[";
  for (const std::string& event : page.events) {
    // SQLite has no checksums. The parser stops at a zero byte, and passes over a byte-order mark.
    if (event[0] != '{' || event.find('\0') != std::string::npos || !Json::accept(event))
      throw sqlite::Failure(kNotJson);
    text.append(event).append(",");
  }
  if (text.back() == ',') text.pop_back();
  return text + "],\"next\":" + (page.next ? '"' + cursor_text(*page.next) + '"' : "null") + "}\n";
}

std::string to_csv(const EventPage& page, bool with_header) {
  std::string text = with_header ? outputs::event_header() : "";
  for (const std::string& event : page.events) text += csv_row(event);
  return text;
}

/// A row is its start's text, its series' text, its count, and `row_end`.
struct CountText::Form {
  std::string head;
  std::string (*start)(Time);
  std::string (*series)(const SeriesName&);
  std::string_view row_end, between_rows, tail;
};

CountText CountText::json(CountTable table) {
  static const Form form{"{\"counts\":[", json_start, json_series, "}", ",", "]}\n"};
  return {std::move(table), form};
}

CountText CountText::csv(CountTable table) {
  static const Form form{std::string(outputs::kByteOrderMark) +
                             "start,local_time,source,type,name,direction,direction_name,label,count\r\n",
                         csv_start,
                         csv_series,
                         "\r\n",
                         "",
                         ""};
  return {std::move(table), form};
}

std::string CountText::next() {
  if (ended_) return "";
  std::string piece = row_ == 0 ? form_->head : "", start;
  for (; row_ < table_.rows.size() && piece.size() < kPieceBytes; ++row_) {
    const CountRow& row = table_.rows[row_];
    if (start.empty() || row.start != table_.rows[row_ - 1].start) start = form_->start(row.start);
    std::string& series = series_texts_[row.series];
    if (series.empty()) series = form_->series(table_.series.at(row.series));
    const fmt::format_int count(row.count);
    if (row_ > 0) piece.append(form_->between_rows);
    piece.append(start).append(series).append(count.data(), count.size()).append(form_->row_end);
  }
  ended_ = row_ == table_.rows.size();
  if (ended_) piece.append(form_->tail);
  return piece;
}

}  // namespace saccade::history
