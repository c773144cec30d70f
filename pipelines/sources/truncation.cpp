#include "pipelines/sources/truncation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>

#include "saccade/error.h"

namespace saccade::sources {
namespace {

class Container {
 public:
  Container(const std::string& path, std::uint64_t size) : file_(path, std::ios::binary), size_(size) {}

  /// The length that the headers promise; 0 where they make no promise.
  std::uint64_t promised_size() {
    if (text(4, 4) == "ftyp") return end_of_boxes();
    if (text(0, 4) == "\x1a\x45\xdf\xa3") return end_of_element(end_of_element(0));
    if (text(0, 4) != "RIFF") return 0;
    std::string length = text(4, 4);
    std::reverse(length.begin(), length.end());
    return number(length) == 0xffffffff ? 0 : 8 + number(length);
  }

 private:
  /// Zeros beyond the end.
  std::string text(std::uint64_t at, std::size_t count) {
    std::string bytes(count, '\0');
    file_.clear();
    file_.seekg(static_cast<std::streamoff>(at)).read(bytes.data(), static_cast<std::streamsize>(count));
    return bytes;
  }

  static std::uint64_t number(const std::string& bytes) {
    std::uint64_t value = 0;
    for (const char byte : bytes) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  }

  /// Only boxes that hold the video count: some cameras append data that is no box at all.
  std::uint64_t end_of_boxes() {
    for (std::uint64_t at = 0, length = 0; at + 8 <= size_; at += length) {
      length = number(text(at, 4));
      if (length == 1) length = number(text(at + 8, 8));
      if (length < 8) return 0;
      if (length <= size_ - at) continue;
      const std::string type = text(at + 4, 4);
      return type == "mdat" || type == "moov" || type == "moof" ? std::max(length, at + length) : 0;
    }
    return 0;
  }

  /// Of a Matroska element with a four-byte name; 0 where its length is marked as unknown.
  std::uint64_t end_of_element(std::uint64_t at) {
    const std::uint64_t first = number(text(at + 4, 1));
    if (first == 0) return 0;
    std::size_t bytes = 1;
    while ((first << bytes & 0x100) == 0) ++bytes;
    const std::uint64_t all_ones = (std::uint64_t{1} << 7 * bytes) - 1;
    const std::uint64_t length = number(text(at + 4, bytes)) & all_ones;
    return length == all_ones ? 0 : at + 4 + bytes + length;
  }

  std::ifstream file_;
  std::uint64_t size_;
};

}  // namespace

void check_not_truncated(const std::string& path) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  if (error) return;  // A pipe has no size.
  if (size == 0) throw InputError(fmt::format("{}: the file is empty", path));
  const std::uint64_t promised = Container(path, size).promised_size();
  if (promised > size)
    throw InputError(fmt::format("{}: the video is truncated: it has {} bytes of {}", path, size, promised));
}

}  // namespace saccade::sources
