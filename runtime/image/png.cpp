#include <fmt/core.h>
#include <png.h>

#include <cstdio>
#include <cstring>

#include "runtime/image/codecs.h"
#include "saccade/error.h"

namespace saccade {
namespace {

class PngDecoder {
 public:
  PngDecoder(std::string_view bytes, const std::string& name, std::int64_t max_pixels)
      : rest_(bytes), name_(name), max_pixels_(max_pixels) {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
  }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Image decode() {
    if (info_ == nullptr) throw std::bad_alloc();
    call([&] {
      png_set_read_fn(png_, this, read);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Our own limits give a better message.
      // Text and colour profiles are compressed, so a few megabytes of them can stand for gigabytes.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER,
                                  reinterpret_cast<png_const_bytep>("zTXt\0iTXt\0iCCP"), 3);
      png_read_info(png_, info_);
    });
    const png_uint_32 width = png_get_image_width(png_, info_);
    const png_uint_32 height = png_get_image_height(png_, info_);
    check_image_size(width, height, name_, max_pixels_);
    Image image(static_cast<int>(width), static_cast<int>(height));
    call([&] {
      png_set_expand(png_);
      png_set_scale_16(png_);
      png_set_strip_alpha(png_);
      png_set_gray_to_rgb(png_);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (int pass = 0; pass < passes; ++pass)
        for (int y = 0; y < image.height; ++y) png_read_row(png_, image.row(y), nullptr);
      png_read_end(png_, info_);
    });
    return apply_exif(std::move(image), exif());
  }

 private:
  /// An error jumps out of `calls`, which must therefore hold nothing that has a destructor.
  template <class Calls>
  void call(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0)
      throw InputError(fmt::format("{}: cannot decode the PNG: {}", name_, message_));
    calls();
  }

  static void fail(png_structp png, png_const_charp message) {
    auto* self = static_cast<PngDecoder*>(png_get_error_ptr(png));
    std::snprintf(self->message_, sizeof self->message_, "%s", message);
    png_longjmp(png, 1);
  }

  static void read(png_structp png, png_bytep out, png_size_t count) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it is truncated");
    std::memcpy(out, rest.data(), count);
    rest.remove_prefix(count);
  }

  std::string_view exif() const {
#ifdef PNG_eXIf_SUPPORTED
    png_uint_32 size = 0;
    png_bytep data = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &data) != 0) return {reinterpret_cast<const char*>(data), size};
#endif
    return {};
  }

  std::string_view rest_;
  const std::string& name_;
  const std::int64_t max_pixels_;
  char message_[200] = "";
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

}  // namespace

Image decode_png(std::string_view bytes, const std::string& name, std::int64_t max_pixels) {
  return PngDecoder(bytes, name, max_pixels).decode();
}

std::string encode_png(const Frame& rgb) {
  if (rgb.format != PixelFormat::rgb || rgb.memory != Memory::host)
    throw Error("only RGB frames in host memory can be encoded");
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = rgb.width;
  image.height = rgb.height;
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, rgb.planes[0].data, rgb.planes[0].pitch,
                                nullptr) == 0)
    throw Error(fmt::format("cannot encode a PNG: {}", image.message));
  bytes.resize(size);
  return bytes;
}

}  // namespace saccade
