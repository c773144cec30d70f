#include "pipelines/outputs/spreadsheet.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ctime>
#include <nlohmann/json.hpp>

namespace saccade::outputs {
namespace {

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

}  // namespace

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

std::string clock_cell(std::chrono::milliseconds since_epoch) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(since_epoch).count();
  std::tm parts{};
  localtime_r(&seconds, &parts);
  char text[32];
  return {text, std::strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &parts)};
}

std::string event_header() { return fmt::format("{}{}\r\n", kByteOrderMark, fmt::join(kEventColumns, ",")); }

std::string event_row(nlohmann::ordered_json event, std::chrono::milliseconds since_epoch) {
  const nlohmann::ordered_json box = event["box"];
  for (const auto& [edge, index] : {std::pair("x1", 0), {"y1", 1}, {"x2", 2}, {"y2", 3}})
    event[edge] = box[index];
  std::string row;
  for (const std::string_view column : kEventColumns) {
    const auto value = event.find(column.data());
    if (column == "local_time")
      row += clock_cell(since_epoch);
    else if (value != event.end() && value->is_number())
      row += value->dump();
    else if (value != event.end())
      row += text_cell(value->is_string() ? value->get<std::string>() : value->dump());
    row += ',';
  }
  row.pop_back();
  return row + "\r\n";
}

}  // namespace saccade::outputs
