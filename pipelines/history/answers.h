// What queries found, as JSON and as CSV.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "pipelines/history/reader.h"

namespace saccade::history {

std::string cursor_text(const Cursor& cursor);
std::optional<Cursor> parse_cursor(const std::string& text);

/// Both throw sqlite::Failure for an event that is not JSON.
std::string to_json(const EventPage& page);
std::string to_csv(const EventPage& page, bool with_header);

/// A table's text, a piece at a time: the whole can be tens of megabytes, five times the table.
class CountText {
 public:
  static CountText json(CountTable table);
  static CountText csv(CountTable table);

  /// Empty after the end.
  std::string next();
  bool ended() const { return ended_; }

 private:
  struct Form;
  CountText(CountTable table, const Form& form) : table_(std::move(table)), form_(&form) {}

  CountTable table_;
  const Form* form_;
  std::unordered_map<std::int64_t, std::string> series_texts_;
  std::size_t row_ = 0;
  bool ended_ = false;
};

}  // namespace saccade::history
