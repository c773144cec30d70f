// Still pictures: JPEG, PNG, WebP and BMP, told apart by their content.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "saccade/image.h"

namespace saccade {

constexpr int kMaxImageSide = 32768;
constexpr std::int64_t kMaxImagePixels = std::int64_t{1} << 27;
constexpr std::int64_t kMaxImageBytes = std::int64_t{512} << 20;

/// RGB pixels that may be written to, in rows with no padding.
struct Image {
  Image() = default;
  /// Black.
  Image(int columns, int rows);

  std::uint8_t* row(int y) { return pixels.data() + std::size_t{3} * width * y; }
  const std::uint8_t* row(int y) const { return pixels.data() + std::size_t{3} * width * y; }

  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels;
};

/// A frame that owns `image`.
Frame to_frame(Image image);
/// A copy of an RGB frame in host memory, such as `hal::snapshot` gives.
Image to_image(const Frame& rgb);

/// `read_image` for bytes in memory. `name` is for messages.
Frame decode_image(std::string_view bytes, const std::string& name,
                   std::int64_t max_pixels = kMaxImagePixels);

/// Whether the file begins as one of those does, or else has the extension of one.
bool is_image(const std::string& path);

/// The paths of a folder's images, sorted by name, with frame2 before frame10. Hidden files, other files and
/// subfolders are passed over, with a warning for pictures of other formats. Throws InputError when the
/// folder cannot be read.
std::vector<std::string> list_images(const std::string& folder);
/// The same, for the files whose paths are `wanted`.
std::vector<std::string> list_files(const std::string& folder, bool (*wanted)(const std::string& path));

/// The bytes of a file, from an RGB frame in host memory.
std::string encode_jpeg(const Frame& rgb, int quality = 88);
std::string encode_png(const Frame& rgb);

}  // namespace saccade
