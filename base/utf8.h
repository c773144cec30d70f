// Between UTF-8 and code points.
#pragma once

#include <optional>
#include <string>

namespace saccade {

/// Empty unless `text` is well-formed.
std::optional<std::u32string> decode_utf8(const std::string& text);

/// What is no character, such as half a surrogate pair, becomes U+FFFD.
void append_utf8(std::string& text, char32_t point);

}  // namespace saccade
