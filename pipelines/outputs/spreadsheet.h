// CSV as spreadsheets read it: cells, and the columns of an event.
#pragma once

#include <chrono>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace saccade::outputs {

/// Without it, Excel takes UTF-8 for the machine's own code page.
constexpr const char* kByteOrderMark = "\xEF\xBB\xBF";

/// An apostrophe keeps a spreadsheet from running a name, or making a number or a date of it. One that splits
/// rows at semicolons or tabs would start a cell there too.
std::string text_cell(std::string_view text);

/// In the machine's zone, as 2027-01-02 09:00:00.
std::string clock_cell(std::chrono::milliseconds since_epoch);

/// The byte-order mark, and the line of the columns' names.
std::string event_header();

/// The line of an event, which is as `to_json_line` gives it, and happened at that time.
std::string event_row(nlohmann::ordered_json event, std::chrono::milliseconds since_epoch);

}  // namespace saccade::outputs
