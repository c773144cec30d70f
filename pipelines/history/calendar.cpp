#include "pipelines/history/calendar.h"

#include <fmt/core.h>

#include <cstdlib>
#include <ctime>
#include <string_view>

#include "base/text.h"

namespace saccade::history {
namespace {

std::time_t seconds_of(Time time) {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::milliseconds(time)).count();
}

std::tm local_parts(Time time) {
  const std::time_t seconds = seconds_of(time);
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return parts;
}

std::string text_of(const std::tm& parts, char separator) {
  return fmt::format("{:04}-{:02}-{:02}{}{:02}:{:02}:{:02}", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, separator, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// In `form`, 0 stands for any digit.
bool has_form(std::string_view text, std::string_view form) {
  if (text.size() != form.size()) return false;
  for (std::size_t i = 0; i < form.size(); ++i)
    if (form[i] == '0' ? !is_digit(text[i]) : text[i] != form[i]) return false;
  return true;
}

/// In minutes east of UTC.
std::optional<int> parse_offset(const std::string& text) {
  if (text == "z") return 0;
  if (!has_form(text, "+00:00") && !has_form(text, " 00:00") && !has_form(text, "-00:00"))
    return std::nullopt;
  const int hours = std::stoi(text.substr(1, 2)), minutes = std::stoi(text.substr(4, 2));
  if (hours > 23 || minutes > 59) return std::nullopt;
  return (text[0] == '-' ? -1 : 1) * (hours * 60 + minutes);
}

}  // namespace

std::optional<Time> parse_time(const std::string& given) {
  std::string text = lower_case(given);
  if (text.size() > 10 && text[10] == ' ') text[10] = 't';
  constexpr std::string_view kForm = "0000-00-00t00:00:00";
  if (!has_form(text.substr(0, kForm.size()), kForm)) return std::nullopt;
  const auto field = [&](std::size_t at, std::size_t size) { return std::stoi(text.substr(at, size)); };
  std::tm parts{};
  parts.tm_year = field(0, 4) - 1900;
  parts.tm_mon = field(5, 2) - 1;
  parts.tm_mday = field(8, 2);
  parts.tm_hour = field(11, 2);
  parts.tm_min = field(14, 2);
  const Time minute = Time{timegm(&parts)} * 1000;  // That also turns 30 February into March.
  if (text_of(parts, 't').compare(0, 16, text, 0, 16) != 0 || field(17, 2) > 60) return std::nullopt;

  std::size_t at = kForm.size();
  Time milliseconds = Time{field(17, 2)} * 1000;
  if (text[at] == '.' && is_digit(text[at + 1]))
    for (Time place = 100; is_digit(text[++at]); place /= 10) milliseconds += (text[at] - '0') * place;
  const std::optional<int> offset = parse_offset(text.substr(at));
  if (!offset) return std::nullopt;
  return minute + milliseconds - Time{*offset} * 60'000;
}

std::string local_text(Time time) {
  const std::tm parts = local_parts(time);
  const long minutes = std::labs(parts.tm_gmtoff) / 60;
  if (minutes == 0) return text_of(parts, 'T') + "Z";
  return fmt::format("{}{}{:02}:{:02}", text_of(parts, 'T'), parts.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
                     minutes % 60);
}

Time hour_start(Time time) {
  const std::tm parts = local_parts(time);
  return (Time{seconds_of(time)} - Time{parts.tm_min} * 60 - parts.tm_sec) * 1000;
}

Time day_start(Time time) {
  const int day = local_parts(time).tm_yday;
  Time start = hour_start(time);
  while (local_parts(start - 1).tm_yday == day) start = hour_start(start - 1);
  return start;
}

std::optional<Time> day_start(const std::string& date) {
  const std::optional<Time> noon = parse_time(date + "T12:00:00Z");
  if (!noon) return std::nullopt;
  return day_start(*noon - Time{local_parts(*noon).tm_gmtoff} * 1000);
}

}  // namespace saccade::history
