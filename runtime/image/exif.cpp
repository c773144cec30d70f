#include <cstring>

#include "runtime/image/codecs.h"

namespace saccade {
namespace {

constexpr unsigned kUpright = 1;

unsigned orientation_of(std::string_view exif) {
  constexpr unsigned kOrientationTag = 0x112;
  constexpr std::size_t kEntryBytes = 12;
  const bool little = exif.substr(0, 2) == "II";
  if (!little && exif.substr(0, 2) != "MM") return kUpright;
  const auto number = [&](std::size_t at, std::size_t bytes) {
    unsigned value = 0;
    if (at > exif.size() || bytes > exif.size() - at) return value;
    for (std::size_t i = 0; i < bytes; ++i)
      value = value << 8 | static_cast<std::uint8_t>(exif[at + (little ? bytes - 1 - i : i)]);
    return value;
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0, count = number(directory, 2); i < count; ++i) {
    const std::size_t entry = directory + 2 + i * kEntryBytes;
    // The standard asks for a SHORT, but some writers store a LONG (type 4).
    if (number(entry, 2) == kOrientationTag) return number(entry + 8, number(entry + 2, 2) == 4 ? 4 : 2);
  }
  return kUpright;
}

}  // namespace

Image apply_exif(Image image, std::string_view exif) {
  const unsigned orientation = orientation_of(exif);
  if (orientation <= kUpright || orientation > 8) return image;
  const bool transpose = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image upright = transpose ? Image(image.height, image.width) : Image(image.width, image.height);
  for (int y = 0; y < upright.height; ++y) {
    for (int x = 0; x < upright.width; ++x) {
      const int column = transpose ? y : x;
      const int row = transpose ? x : y;
      std::memcpy(upright.row(y) + 3 * x,
                  image.row(from_bottom ? image.height - 1 - row : row) +
                      3 * (from_right ? image.width - 1 - column : column),
                  3);
    }
  }
  return upright;
}

}  // namespace saccade
