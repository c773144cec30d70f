#include "pipelines/core/result.h"

#include <fmt/format.h>

#include <cmath>
#include <iterator>

namespace saccade {
namespace {

/// The length of the UTF-8 character that `text` begins with; 0 if it begins with none.
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<std::uint8_t>(text[i]) : 0U; };
  const unsigned first = byte(0);
  if (first < 0x80) return 1;
  if (first < 0xc2 || first > 0xf4) return 0;
  // These bounds rule out overlong forms, surrogates, and what lies past U+10FFFF.
  if (byte(1) < (first == 0xe0 ? 0xa0U : first == 0xf0 ? 0x90U : 0x80U)) return 0;
  if (byte(1) > (first == 0xed ? 0x9fU : first == 0xf4 ? 0x8fU : 0xbfU)) return 0;
  const std::size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  for (std::size_t i = 2; i < length; ++i)
    if ((byte(i) & 0xc0) != 0x80) return 0;
  return length;
}

/// The double nearest to a short decimal, so that it prints as one.
double rounded(double value, double steps) { return std::round(value * steps) / steps + 0.0; }

}  // namespace

RoundedDetection::RoundedDetection(const Detection& detection)
    : score(rounded(detection.score, 10000)),
      box{rounded(detection.x1, 100), rounded(detection.y1, 100), rounded(detection.x2, 100),
          rounded(detection.y2, 100)} {}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    const char first = text[0];
    if (length == 0)
      quoted += "\xef\xbf\xbd";
    else if (first == '"' || first == '\\')
      quoted += {'\\', first};
    else if (static_cast<std::uint8_t>(first) < 0x20)
      quoted += fmt::format("\\u{:04x}", static_cast<int>(first));
    else
      quoted += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return quoted + '"';
}

std::string json_line(std::string_view source, const FrameResult& result,
                      const std::vector<std::int64_t>& track_ids, std::string_view more) {
  std::string line = fmt::format(
      R"({{"source":{},"frame":{},"pts_ms":{},"width":{},"height":{},"detections":[)", json_string(source),
      result.index, rounded(result.pts_ms, 1000), result.width, result.height);
  for (std::size_t i = 0; i < result.detections.size(); ++i) {
    const Detection& found = result.detections[i];
    const auto [score, box] = RoundedDetection(found);
    fmt::format_to(std::back_inserter(line), R"({}{{"class_id":{},"label":{},"score":{},"box":[{},{},{},{}])",
                   i == 0 ? "" : ",", found.class_id, json_string(result.label(found)), score, box[0], box[1],
                   box[2], box[3]);
    if (i < track_ids.size())
      line += ",\"track_id\":" + (track_ids[i] > 0 ? std::to_string(track_ids[i]) : "null");
    line += '}';
  }
  line += ']';
  if (!more.empty()) line.append(",").append(more);
  return line + '}';
}

}  // namespace saccade
