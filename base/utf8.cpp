#include "base/utf8.h"

namespace saccade {
namespace {

bool is_character(char32_t point) { return point < 0xD800 || (point >= 0xE000 && point <= 0x10FFFF); }

}  // namespace

std::optional<std::u32string> decode_utf8(const std::string& text) {
  constexpr char32_t kLeast[] = {0, 0x80, 0x800, 0x10000};
  std::u32string points;
  for (std::size_t at = 0; at < text.size();) {
    char32_t point = static_cast<unsigned char>(text[at++]);
    if ((point >= 0x80 && point < 0xC0) || point >= 0xF8) return std::nullopt;
    const int trailing = point < 0x80 ? 0 : point < 0xE0 ? 1 : point < 0xF0 ? 2 : 3;
    if (trailing > 0) point &= 0x3FU >> trailing;
    for (int i = 0; i < trailing; ++i, ++at) {
      if ((text[at] & 0xC0) != 0x80) return std::nullopt;
      point = point << 6 | (text[at] & 0x3FU);
    }
    if (point < kLeast[trailing] || !is_character(point)) return std::nullopt;
    points += point;
  }
  return points;
}

void append_utf8(std::string& text, char32_t point) {
  if (!is_character(point)) point = 0xFFFD;
  const int trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  constexpr unsigned kLead[] = {0x00, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLead[trailing] | point >> 6 * trailing);
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (point >> 6 * i & 0x3F));
}

}  // namespace saccade
