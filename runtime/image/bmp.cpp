#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_FAILURE_STRINGS
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_image.h>
#pragma GCC diagnostic pop

#include <algorithm>
#include <memory>

#include "runtime/image/codecs.h"

namespace saccade {
namespace {

/// stb_image reads zeros past the end of its input, so only its source can tell that a file is cut short.
struct BmpSource {
  std::string_view rest;
  bool ran_out = false;

  static int read(void* self, char* to, int count) {
    BmpSource& source = *static_cast<BmpSource*>(self);
    const std::size_t given = source.rest.copy(to, count);
    source.rest.remove_prefix(given);
    source.ran_out = source.ran_out || given == 0;
    return static_cast<int>(given);
  }
  static void skip(void* self, int count) {
    std::string_view& rest = static_cast<BmpSource*>(self)->rest;
    rest.remove_prefix(std::min<std::size_t>(count, rest.size()));
  }
  static int at_end(void* self) { return static_cast<BmpSource*>(self)->rest.empty() ? 1 : 0; }
};

constexpr stbi_io_callbacks kBmpCallbacks{BmpSource::read, BmpSource::skip, BmpSource::at_end};

}  // namespace

Image decode_bmp(std::string_view bytes, const std::string& name, std::int64_t max_pixels) {
  const auto refusal = [&](const char* cause) {
    return InputError(name + ": cannot decode the BMP: " + cause);
  };
  constexpr const char* kUnreadable = "it is damaged, or compressed; save it uncompressed, or as PNG";
  int width = 0, height = 0, channels = 0;
  BmpSource source{bytes};
  if (stbi_info_from_callbacks(&kBmpCallbacks, &source, &width, &height, &channels) == 0)
    throw refusal(kUnreadable);
  const std::int64_t rows = std::abs(std::int64_t{height});  // A negative height runs from the top.
  if (width < 1 || rows < 1) throw refusal(kUnreadable);
  check_image_size(width, rows, name, max_pixels);
  if (width * rows / 8 > static_cast<std::int64_t>(bytes.size())) throw refusal("it is truncated");

  source = {bytes};
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&kBmpCallbacks, &source, &width, &height, &channels, 3), stbi_image_free);
  if (source.ran_out) throw refusal("it is truncated");
  if (!pixels) throw refusal(kUnreadable);
  Image image(width, height);
  std::copy_n(pixels.get(), image.pixels.size(), image.pixels.begin());
  return image;
}

}  // namespace saccade
