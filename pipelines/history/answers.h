// What queries found, as JSON and as CSV.
#pragma once

#include <optional>
#include <string>

#include "pipelines/history/reader.h"

namespace saccade::history {

std::string cursor_text(const Cursor& cursor);
std::optional<Cursor> parse_cursor(const std::string& text);

/// Both throw sqlite::Failure for an event that is not JSON.
std::string to_json(const EventPage& page);
std::string to_csv(const EventPage& page, bool with_header);

std::string to_json(const CountTable& table);
std::string to_csv(const CountTable& table);

}  // namespace saccade::history
