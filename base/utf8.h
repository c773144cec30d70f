// Unicode text. utfcpp stays behind this header.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace saccade {

/// Empty unless `text` is well-formed.
std::optional<std::u32string> decode_utf8(std::string_view text);

/// `text`, with U+FFFD in place of whatever is not UTF-8.
std::string valid_utf8(std::string_view text);

/// Those of `valid_utf8(text)`.
std::u32string code_points(std::string_view text);

/// Empty where there is something that is no character, such as half a surrogate pair.
std::optional<std::string> to_utf8(std::u16string_view units);
std::optional<std::string> to_utf8(std::u32string_view points);

}  // namespace saccade
