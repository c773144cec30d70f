// The file formats behind runtime/image/image.h.
#pragma once

#include "runtime/image/image.h"

namespace saccade {

/// Each returns the picture upright, and throws InputError with a message that starts with `name`.
Image decode_jpeg(std::string_view bytes, const std::string& name, std::int64_t max_pixels);
Image decode_png(std::string_view bytes, const std::string& name, std::int64_t max_pixels);
Image decode_webp(std::string_view bytes, const std::string& name, std::int64_t max_pixels);
Image decode_bmp(std::string_view bytes, const std::string& name, std::int64_t max_pixels);

void check_image_size(std::int64_t width, std::int64_t height, const std::string& name,
                      std::int64_t max_pixels);

/// `image` turned and mirrored as the EXIF block says, which begins at its TIFF header. A block that is empty
/// or damaged changes nothing.
Image apply_exif(Image image, std::string_view exif);

}  // namespace saccade
