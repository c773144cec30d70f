// CSV: a row for each event.
#include <nlohmann/json.hpp>

#include "pipelines/outputs/line_file.h"
#include "pipelines/outputs/spreadsheet.h"

namespace saccade::outputs {
namespace {

/// By way of its JSON, so that the row is the one that the history gives.
std::string row_of(const NumberedEvent& numbered) {
  return event_row(nlohmann::ordered_json::parse(to_json_line(numbered, Frames::plain)),
                   std::chrono::floor<std::chrono::milliseconds>(numbered.event.time.time_since_epoch()));
}

/// Frames come only from the queue of an output of another type, which this one has replaced at a reload.
std::string rows_of(const Message& message) {
  const auto* frame = std::get_if<FrameReport>(&message);
  if (frame == nullptr) return row_of(std::get<NumberedEvent>(message));
  std::string rows;
  for (const NumberedEvent& event : frame->events) rows += row_of(event);
  return rows;
}

/// A line's end within quotes is part of a name. The tail may begin within quotes, but each row's time puts
/// that right: a quote between a comma and a digit can only open a cell.
std::size_t whole_rows(std::string_view tail) {
  std::size_t whole = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < tail.size(); ++i) {
    if (tail[i] == '"') quoted = !quoted;
    if (i >= 2 && tail[i] >= '0' && tail[i] <= '9' && tail.substr(i - 2, 2) == ",\"") quoted = true;
    if (tail[i] == '\n' && !quoted) whole = i + 1;
  }
  return whole;
}

}  // namespace

void read_csv(config::SettingMap& keys, OutputSettings& output) {
  read_line_file(keys, {rows_of, whole_rows, {"\""}, event_header()}, output);
  output.only_events = true;
}

}  // namespace saccade::outputs
