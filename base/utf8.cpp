#include "base/utf8.h"

#include <utf8.h>

#include <iterator>

namespace saccade {

std::optional<std::u32string> decode_utf8(std::string_view text) {
  if (!utf8::is_valid(text)) return std::nullopt;
  return utf8::utf8to32(text);
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

std::u32string code_points(std::string_view text) { return utf8::utf8to32(valid_utf8(text)); }

std::optional<std::string> to_utf8(std::u16string_view units) try {
  return utf8::utf16to8(units);
} catch (const utf8::exception&) {
  return std::nullopt;
}

std::optional<std::string> to_utf8(std::u32string_view points) try {
  return utf8::utf32to8(points);
} catch (const utf8::exception&) {
  return std::nullopt;
}

}  // namespace saccade
