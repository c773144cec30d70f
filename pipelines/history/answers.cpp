#include "pipelines/history/answers.h"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <string_view>

#include "pipelines/core/result.h"

namespace saccade::history {
namespace {

using Json = nlohmann::ordered_json;

/// Without it, Excel takes UTF-8 for the machine's own code page.
constexpr const char* kByteOrderMark = "\xEF\xBB\xBF";
/// Small enough to stay in the cache, and for the allocator to use the same pages again.
constexpr std::size_t kPieceBytes = 48 << 10;
constexpr const char* kNotJson = "it holds an event that is not JSON";
constexpr const char* kEventColumns[] = {"device",     "seq",         "time",
                                         "local_time", "source",      "type",
                                         "name",       "direction",   "direction_name",
                                         "track_id",   "class_id",    "label",
                                         "score",      "x1",          "y1",
                                         "x2",         "y2",          "total",
                                         "count",      "duration_ms", "frame",
                                         "pts_ms",     "clip",        "clip_offset_ms",
                                         "snapshot",   "attributes"};

bool opens_a_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n\"");
  return first != std::string_view::npos &&
         std::string_view("=+-@").find(text[first]) != std::string_view::npos;
}

bool looks_like_a_number(std::string_view text) {
  return text.find_first_of("0123456789") != std::string_view::npos &&
         text.find_first_not_of("0123456789 .,:/-+eE%$()") == std::string_view::npos;
}

/// An apostrophe keeps a spreadsheet from running a name, or making a number or a date of it. One that splits
/// rows at semicolons or tabs would start a cell there too.
std::string text_cell(std::string_view text) {
  if (text.empty()) return "";
  std::string cell = opens_a_formula(text) || looks_like_a_number(text) ? "\"'" : "\"";
  for (std::size_t i = 0; i < text.size(); ++i) {
    cell.append(text[i] == '"' ? 2 : 1, text[i]);
    if (std::string_view(";\t\r\n").find(text[i]) != std::string_view::npos &&
        opens_a_formula(text.substr(i + 1)))
      cell += '\'';
  }
  return cell + '"';
}

std::string csv_row(const std::string& line) {
  Json event = Json::parse(line, nullptr, false);
  if (!event.is_object() || !event["time"].is_string() || event["box"].size() != 4 ||
      !event["box"].is_array())
    throw sqlite::Failure(kNotJson);
  const Json box = event["box"];
  for (const auto& [edge, index] : {std::pair("x1", 0), {"y1", 1}, {"x2", 2}, {"y2", 3}})
    event[edge] = box[index];
  std::string row;
  for (const std::string_view column : kEventColumns) {
    const auto value = event.find(column.data());
    if (column == "local_time")
      row += clock_text(parse_time(event["time"].get<std::string>()).value_or(0));
    else if (value != event.end() && value->is_number())
      row += value->dump();
    else if (value != event.end())
      row += text_cell(value->is_string() ? value->get<std::string>() : value->dump());
    row += ',';
  }
  row.pop_back();
  return row + "\r\n";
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

std::string csv_start(Time start) { return local_text(start) + "," + clock_text(start) + ","; }

std::string csv_series(const SeriesName& series) {
  std::string cells;
  for (const std::string& name :
       {series.source, series.type, series.name, series.direction, series.direction_name, series.label})
    cells += text_cell(name) + ",";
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
    if (!Json::accept(event)) throw sqlite::Failure(kNotJson);  // SQLite has no checksums.
    text.append(event).append(",");
  }
  if (text.back() == ',') text.pop_back();
  return text + "],\"next\":" + (page.next ? '"' + cursor_text(*page.next) + '"' : "null") + "}\n";
}

std::string to_csv(const EventPage& page, bool with_header) {
  std::string text;
  if (with_header) {
    text = kByteOrderMark;
    for (const char* column : kEventColumns) text.append(column).append(",");
    text.replace(text.size() - 1, 1, "\r\n");
  }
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
  static const Form form{std::string(kByteOrderMark) +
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
