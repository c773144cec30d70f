#include "runtime/formats/darknet/weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/files.h"
#include "base/input_file.h"
#include "runtime/graph/graph.h"

namespace saccade::darknet {
namespace {

/// A major and a minor number. A file that is too short for them is taken to be a current one.
std::array<std::int32_t, 2> version_of(InputFile& file) {
  std::array<std::int32_t, 2> version{0, 2};
  const std::string_view head = file.peek(0, sizeof version);
  if (head.size() == sizeof version) std::memcpy(version.data(), head.data(), sizeof version);
  return version;
}

}  // namespace

Weights::Weights(const std::string& path, std::int64_t count, const std::string& cfg) : path_(path) {
  InputFile file = in_file(path, [&] { return InputFile(path, kMaxFileBytes); });
  const auto [major, minor] = in_file(path, [&] { return version_of(file); });
  header_bytes_ = std::int64_t{major} * 10 + minor >= 2 ? 20 : 16;  // The count of images grew to 64 bits.
  transposed_ = major > 1000 || minor > 1000;
  const auto expected = static_cast<std::size_t>(header_bytes_ + count * 4);
  const auto check_size = [&](std::size_t size) {
    if (size != expected)
      throw InputError(fmt::format("{} has {} bytes, but {} calls for {}: {}", path, size, cfg, expected,
                                   size < expected
                                       ? "it is truncated, or belongs to another network"
                                       : "it belongs to another network, or another class count"));
  };
  check_size(in_file(path, [&] { return file.size(); }));
  bytes_ = in_file(path, [&] { return std::move(file).read(); });
  check_size(bytes_.size());
}

std::vector<float> Weights::take(std::int64_t count) {
  if (count > kMaxElements - taken_) {
    throw InputError(fmt::format("the network has more than {} weights", kMaxElements));
  }
  const std::int64_t offset = header_bytes_ + taken_ * 4;
  taken_ += count;
  if (!present()) return {};
  std::vector<float> numbers(count);
  std::memcpy(numbers.data(), bytes_.data() + offset, count * 4);
  const auto bad = std::find_if(numbers.begin(), numbers.end(), [](float x) { return !std::isfinite(x); });
  if (bad != numbers.end()) {
    throw InputError(
        fmt::format("{} holds a NaN or an infinity at byte {}: its training diverged, or it is corrupt",
                    path_, offset + (bad - numbers.begin()) * 4));
  }
  return numbers;
}

}  // namespace saccade::darknet
