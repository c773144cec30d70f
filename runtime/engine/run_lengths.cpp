#include "runtime/engine/run_lengths.h"

#include <algorithm>
#include <utility>

#include "runtime/engine/masks.h"

namespace saccade::engine {
namespace {

// A number is signed, in groups of five bits from the lowest. Each is a character from '0' on, with a sixth
// bit where another follows. From the fourth run on, it is the difference from the run before last.
constexpr int kGroupBits = 5, kGroup = 1 << kGroupBits;
constexpr std::size_t kFirstDifference = 3;

void append_number(std::int64_t number, std::string& text) {
  for (bool more = true; more; number = (number - (number & (kGroup - 1))) / kGroup) {
    more = number < -kGroup / 2 || number >= kGroup / 2;
    text += static_cast<char>('0' + (number & (kGroup - 1)) + (more ? kGroup : 0));
  }
}

}  // namespace

MaskEdges to_edges(std::vector<std::int64_t> changes) {
  std::sort(changes.begin(), changes.end());
  MaskEdges edges;
  for (const std::int64_t place : changes) {
    if (!edges.empty() && edges.back() == place)
      edges.pop_back();
    else
      edges.push_back(place);
  }
  return edges;
}

MaskEdges edges_of(const InstanceMask& mask, int frame_height) {
  const std::vector<std::uint8_t> pixels = pixels_of(mask), blank(mask.width);
  const auto row_at = [&](int y) {
    return y < 0 || y == mask.height ? blank.data() : pixels.data() + std::int64_t{y} * mask.width;
  };
  std::vector<std::int64_t> changes;
  for (int y = 0; y <= mask.height; ++y) {
    const std::uint8_t *above = row_at(y - 1), *row = row_at(y);
    for (int x = 0; x < mask.width; ++x)
      if (above[x] != row[x]) changes.push_back(std::int64_t{mask.x + x} * frame_height + mask.y + y);
  }
  return to_edges(std::move(changes));
}

std::optional<MaskEdges> edges_of_runs(const std::vector<std::int64_t>& lengths, std::int64_t pixels) {
  std::vector<std::int64_t> ends;
  std::int64_t end = 0;
  for (const std::int64_t length : lengths) {
    if (length < 0 || length > pixels - end) return {};
    ends.push_back(end += length);
  }
  if (end != pixels) return {};
  ends.resize(ends.size() / 2 * 2);
  return to_edges(std::move(ends));
}

std::string compress_runs(const MaskEdges& edges, std::int64_t pixels) {
  std::vector<std::int64_t> lengths;
  std::int64_t start = 0;
  for (const std::int64_t edge : edges) lengths.push_back(edge - std::exchange(start, edge));
  if (start < pixels) lengths.push_back(pixels - start);
  std::string text;
  for (std::size_t i = 0; i < lengths.size(); ++i)
    append_number(lengths[i] - (i >= kFirstDifference ? lengths[i - 2] : 0), text);
  return text;
}

std::optional<std::vector<std::int64_t>> expand_runs(std::string_view text) {
  constexpr std::int64_t kLongest = std::int64_t{1} << 40;
  std::vector<std::int64_t> lengths;
  std::int64_t number = 0, weight = 1;
  for (const char character : text) {
    const int code = character - '0';
    if (code < 0 || code >= 2 * kGroup || weight > kLongest) return {};
    number += code % kGroup * weight;
    weight *= kGroup;
    if (code >= kGroup) continue;
    if (code >= kGroup / 2) number -= weight;
    if (lengths.size() >= kFirstDifference) number += lengths[lengths.size() - 2];
    if (number < 0 || number > kLongest) return {};
    lengths.push_back(std::exchange(number, 0));
    weight = 1;
  }
  return weight == 1 ? std::optional(std::move(lengths)) : std::nullopt;
}

}  // namespace saccade::engine
