// The Range header, which libmicrohttpd leaves to its caller.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace saccade::http {

/// From `start` up to, and not including, `end`. It cannot be satisfied unless `start < end`.
struct ByteRange {
  std::uint64_t start, end;
};

inline std::optional<std::uint64_t> parse_count(std::string_view digits) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(count) : std::nullopt;
}

/// What bytes=FIRST-LAST, bytes=FIRST- or bytes=-COUNT asks of a file of `size`. Anything else, such as
/// several ranges, is empty and gets the whole file, as HTTP allows.
inline std::optional<ByteRange> parse_range(std::string_view header, std::uint64_t size) {
  constexpr std::string_view kUnit = "bytes=";
  const std::size_t dash = header.find('-');
  if (header.rfind(kUnit, 0) != 0 || dash == std::string_view::npos) return std::nullopt;
  const std::string_view before = header.substr(kUnit.size(), dash - kUnit.size());
  const std::string_view after = header.substr(dash + 1);
  const std::optional<std::uint64_t> first = parse_count(before), last = parse_count(after);
  if (before.empty() && last) return ByteRange{size - std::min(*last, size), size};
  if (first && after.empty()) return ByteRange{*first, size};
  if (first && last && *first <= *last) return ByteRange{*first, *last < size ? *last + 1 : size};
  return std::nullopt;
}

}  // namespace saccade::http
