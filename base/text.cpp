#include "base/text.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "base/files.h"
#include "saccade/error.h"

namespace saccade {
namespace {

constexpr std::int64_t kMaxCredentialBytes = 1 << 20;

struct Unit {
  std::string_view names;  ///< Each between spaces.
  double factor;
};

constexpr Unit kMilliseconds[] = {{" ms msec millisecond milliseconds ", 1},
                                  {" s sec secs second seconds ", 1e3},
                                  {" m min mins minute minutes ", 60e3},
                                  {" h hr hrs hour hours ", 3600e3},
                                  {" d day days ", 86400e3}};

constexpr Unit kBytes[] = {{" b byte bytes ", 1}, {" k kb ", 1e3},      {" m mb ", 1e6},
                           {" g gb ", 1e9},       {" t tb ", 1e12},     {" ki kib ", 0x1p10},
                           {" mi mib ", 0x1p20},  {" gi gib ", 0x1p30}, {" ti tib ", 0x1p40}};

/// Removes the leading run of `characters` from `text`, and the blanks after it, and returns the run.
std::string take(std::string_view& text, const char* characters) {
  std::string run(text.substr(0, text.find_first_not_of(characters)));
  text.remove_prefix(std::min(text.find_first_not_of(' ', run.size()), text.size()));
  return run;
}

/// The sum of numbers that each have one of `units`, or a single bare number times `bare`.
template <std::size_t N>
std::optional<std::int64_t> parse_quantity(const std::string& text, const Unit (&units)[N], double bare) {
  const std::string lower = lower_case(text);
  std::string_view rest = lower;
  take(rest, " ");
  double total = 0;
  for (bool first = true; first || !rest.empty(); first = false) {
    const std::optional<double> number = parse_number(take(rest, "0123456789."));
    const std::string name = take(rest, "abcdefghijklmnopqrstuvwxyz");
    double factor = name.empty() && first && rest.empty() ? bare : 0;
    for (const Unit& unit : units)
      if (unit.names.find(" " + name + " ") != std::string_view::npos) factor = unit.factor;
    if (!number || factor == 0) return std::nullopt;
    total += *number * factor;
  }
  if (total > 1e18) return std::nullopt;
  return std::llround(total);
}

std::string variable(const std::string& name) {
  constexpr const char* kAllowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-";
  if (name.empty() || name[0] == '.' || name.find_first_not_of(kAllowed) != std::string::npos)
    throw InputError("a variable is written ${NAME}, with letters, digits and underscores; $$ is a dollar");
  if (const char* folder = std::getenv("CREDENTIALS_DIRECTORY")) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (access(path.c_str(), F_OK) == 0) {
      std::string value = read_text(path, kMaxCredentialBytes);
      value.erase(value.find_last_not_of('\n') + 1);
      return value;
    }
  }
  if (const char* value = std::getenv(name.c_str())) return value;
  throw InputError(fmt::format("${{{}}} is not set, as a systemd credential or in the environment", name));
}

}  // namespace

std::optional<std::chrono::milliseconds> parse_duration(const std::string& text) {
  const std::optional<std::int64_t> count = parse_quantity(text, kMilliseconds, 1e3);
  return count ? std::optional(std::chrono::milliseconds(*count)) : std::nullopt;
}

std::optional<std::int64_t> parse_bytes(const std::string& text) { return parse_quantity(text, kBytes, 1); }

std::string expand_variables(const std::string& text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "${") == 0) {
      const std::size_t end = text.find('}', at);
      result += variable(end == std::string::npos ? "" : text.substr(at + 2, end - at - 2));
      at = end;
    } else {
      result += text[at];
      if (text.compare(at, 2, "$$") == 0) ++at;
    }
  }
  return result;
}

std::string lower_case(std::string text) {
  for (char& c : text)
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  return text;
}

}  // namespace saccade
