#include "runtime/image/image.h"

#include "base/files.h"
#include "hal/device/backend.h"

namespace saccade {

void write_image(const std::string& path, const Frame& frame) {
  constexpr int kJpegQuality = 92;
  const std::string extension = extension_of(path);
  if (extension != ".png" && extension != ".jpg" && extension != ".jpeg")
    throw InputError(path + ": a picture can be written only as a .png or a .jpg");
  const Frame rgb = hal::snapshot(frame, frame.upright_width(), frame.upright_height());
  write_file(path, extension == ".png" ? encode_png(rgb) : encode_jpeg(rgb, kJpegQuality));
}

}  // namespace saccade
