#include "pipelines/outputs/topics.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/fnv.h"
#include "base/text.h"

namespace saccade::outputs {
namespace {

constexpr std::size_t kMaxPrefixBytes = 1024, kMaxTopicBytes = 65535;

/// Well-formed UTF-8 with no control characters or non-characters: a broker hangs up on anything else.
bool is_allowed(const std::string& text) {
  const std::optional<std::u32string> points = decode_utf8(text);
  return points && std::none_of(points->begin(), points->end(), [](char32_t point) {
           const bool control = point < 0x20 || (point >= 0x7F && point < 0xA0);
           return control || (point & 0xFFFE) == 0xFFFE || (point >= 0xFDD0 && point <= 0xFDEF);
         });
}

std::string percent_encode(const std::string& text, bool beyond_ascii) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool special = c == '/' || c == '+' || c == '#' || c == '%' || byte < 0x20 || byte == 0x7F;
    result += special || (beyond_ascii && byte > 0x7F) ? fmt::format("%{:02X}", byte) : std::string(1, c);
  }
  return result;
}

}  // namespace

std::string topic_level(const std::string& name) {
  std::string level = percent_encode(name, false);
  return is_allowed(level) ? level : percent_encode(name, true);
}

bool is_topic(const std::string& text) {
  return !text.empty() && text.size() <= kMaxTopicBytes && text.find_first_of("#+") == std::string::npos &&
         is_allowed(text);
}

bool is_topic_prefix(const std::string& text) { return text.size() <= kMaxPrefixBytes && is_topic(text); }

std::string message_topic(const std::string& prefix, const std::string& camera, MessageKind kind) {
  return fmt::format("{}/{}/{}", prefix, topic_level(camera),
                     kind == MessageKind::event ? "events" : "frames");
}

std::string fingerprint(const std::string& text) {
  return fmt::format("{:016x}", fnv1a<std::uint64_t>(text));
}

}  // namespace saccade::outputs
