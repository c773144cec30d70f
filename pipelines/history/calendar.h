// Times as the history keeps them, and the machine's local hours and days.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace saccade::history {

/// Milliseconds since the epoch.
using Time = std::int64_t;

inline Time time_of(std::chrono::system_clock::time_point point) {
  return std::chrono::floor<std::chrono::milliseconds>(point.time_since_epoch()).count();
}

/// RFC 3339, such as 2027-01-02T09:00:00+01:00. A blank will do for the plus, since that is what a query
/// makes of one.
std::optional<Time> parse_time(const std::string& text);

/// RFC 3339 in whole seconds, with the local offset.
std::string local_text(Time time);

/// Local hours need not begin with UTC's: in India they begin at half past.
Time hour_start(Time time);
/// A day may have 23 or 25 hours, and need not begin at 0:00.
Time day_start(Time time);
/// Of a local date such as 2027-01-02.
std::optional<Time> day_start(const std::string& date);

}  // namespace saccade::history
