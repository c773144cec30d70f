#include <fmt/core.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>

// Both need <cstdio>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "runtime/image/codecs.h"
#include "saccade/error.h"

namespace saccade {
namespace {

/// Cameras write about ten. Each costs a pass over the picture, however few bytes it has.
constexpr int kMaxScans = 100;

/// Turns libjpeg's errors into a return value.
struct Trap : jpeg_error_mgr {
  Trap() {
    jpeg_std_error(this);
    error_exit = fail;
    emit_message = [](j_common_ptr codec, int level) {
      if (level >= 0) return;
      const int code = codec->err->msg_code;
      if (code == JWRN_JPEG_EOF) static_cast<Trap*>(codec->err)->ran_out = true;
      // libjpeg would carry on past these, and paint the rest grey.
      if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) fail(codec);
    };
  }

  /// An error jumps out of `calls`, which must therefore hold nothing that has a destructor.
  template <class Calls>
  bool attempt(const Calls& calls) {
    if (setjmp(exit) != 0) return false;
    calls();
    return true;
  }

  [[noreturn]] static void fail(j_common_ptr codec) {
    auto* trap = static_cast<Trap*>(codec->err);
    trap->format_message(codec, trap->message);
    std::longjmp(trap->exit, 1);
  }

  std::jmp_buf exit;
  char message[JMSG_LENGTH_MAX] = "";
  bool ran_out = false;
};

class Decoder {
 public:
  Decoder(const std::string& name, std::int64_t max_pixels) : name_(name), max_pixels_(max_pixels) {
    codec_.err = &trap_;
    progress_.progress_monitor = [](j_common_ptr codec) {
      if (reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number <= kMaxScans) return;
      auto* trap = static_cast<Trap*>(codec->err);
      std::snprintf(trap->message, sizeof trap->message, "it has more than %d scans", kMaxScans);
      std::longjmp(trap->exit, 1);
    };
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(&codec_); }

  Image decode(std::string_view bytes) {
    call([&] {
      jpeg_create_decompress(&codec_);
      codec_.progress = &progress_;
      jpeg_mem_src(&codec_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      codec_.client_data = &exif_;
      jpeg_set_marker_processor(&codec_, JPEG_APP0 + 1, note_exif);
      jpeg_read_header(&codec_, TRUE);
    });
    check_image_size(codec_.image_width, codec_.image_height, name_, max_pixels_);
    const bool inks = codec_.jpeg_color_space == JCS_CMYK || codec_.jpeg_color_space == JCS_YCCK;
    codec_.out_color_space = inks ? JCS_CMYK : JCS_RGB;
    call([&] { jpeg_start_decompress(&codec_); });
    check_whole();  // Several scans have all been read by now.

    Image image(static_cast<int>(codec_.output_width), static_cast<int>(codec_.output_height));
    std::vector<std::uint8_t> cmyk(inks ? std::size_t{4} * image.width : 0);
    call([&] {
      for (int y = 0; y < image.height; ++y) {
        JSAMPROW row = inks ? cmyk.data() : image.row(y);
        jpeg_read_scanlines(&codec_, &row, 1);
        if (inks) mix_inks(cmyk.data(), image.row(y), image.width);
      }
    });
    check_whole();
    return apply_exif(std::move(image), exif_);
  }

 private:
  /// A plain JPEG that lacks only its end marker is whole. In the others, missing data goes unnoticed.
  void check_whole() {
    if (trap_.ran_out && (codec_.arith_code != 0 || jpeg_has_multiple_scans(&codec_) != 0)) refuse();
  }

  template <class Calls>
  void call(const Calls& calls) {
    if (!trap_.attempt(calls)) refuse();
  }

  [[noreturn]] void refuse() const {
    if (trap_.ran_out) throw InputError(fmt::format("{}: the JPEG is truncated", name_));
    throw InputError(fmt::format("{}: cannot decode the JPEG: {}", name_, trap_.message));
  }

  void mix_inks(const std::uint8_t* cmyk, std::uint8_t* rgb, int width) const {
    const int invert = codec_.saw_Adobe_marker != 0 ? 0 : 255;  // Adobe's files store 255 for no ink.
    for (int x = 0; x < width; ++x, cmyk += 4)
      for (int c = 0; c < 3; ++c)
        *rgb++ = static_cast<std::uint8_t>(((cmyk[c] ^ invert) * (cmyk[3] ^ invert) + 127) / 255);
  }

  /// Passes over an APP1 segment, and remembers the first that is EXIF. libjpeg's own way to keep segments
  /// takes time with the square of their number.
  static boolean note_exif(j_decompress_ptr codec) {
    constexpr std::string_view kPrefix("Exif\0\0", 6);
    jpeg_source_mgr& source = *codec->src;
    if (source.bytes_in_buffer < 2) return TRUE;  // What reads next finds the end.
    const std::size_t stated = source.next_input_byte[0] << 8 | source.next_input_byte[1];
    const std::size_t length = std::clamp<std::size_t>(stated, 2, source.bytes_in_buffer);
    const std::string_view data(reinterpret_cast<const char*>(source.next_input_byte) + 2, length - 2);
    auto& exif = *static_cast<std::string_view*>(codec->client_data);
    if (exif.empty() && data.substr(0, kPrefix.size()) == kPrefix) exif = data.substr(kPrefix.size());
    source.next_input_byte += length;
    source.bytes_in_buffer -= length;
    return TRUE;
  }

  std::string_view exif_;
  const std::string& name_;
  const std::int64_t max_pixels_;
  Trap trap_;
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct codec_{};
};

/// Collects the encoder's output in a string.
struct Destination : jpeg_destination_mgr {
  explicit Destination(std::size_t guess) : jpeg_destination_mgr{}, bytes(guess, '\0') {
    resume_at(0);
    init_destination = term_destination = [](j_compress_ptr) {};
    empty_output_buffer = [](j_compress_ptr codec) -> boolean {
      auto* self = static_cast<Destination*>(codec->dest);
      const std::size_t used = self->bytes.size();
      self->bytes.resize(2 * used);
      self->resume_at(used);
      return TRUE;
    };
  }

  void resume_at(std::size_t used) {
    next_output_byte = reinterpret_cast<JOCTET*>(&bytes[used]);
    free_in_buffer = bytes.size() - used;
  }

  std::string bytes;
};

}  // namespace

Image decode_jpeg(std::string_view bytes, const std::string& name, std::int64_t max_pixels) {
  return Decoder(name, max_pixels).decode(bytes);
}

std::string encode_jpeg(const Frame& rgb, int quality) {
  if (rgb.format != PixelFormat::rgb || rgb.memory != Memory::host)
    throw Error("only RGB frames in host memory can be encoded");
  Trap trap;
  Destination destination(std::size_t{1} << 16);
  jpeg_compress_struct codec{};
  codec.err = &trap;
  const bool encoded = trap.attempt([&] {
    jpeg_create_compress(&codec);
    codec.dest = &destination;
    codec.image_width = rgb.width;
    codec.image_height = rgb.height;
    codec.input_components = 3;
    codec.in_color_space = JCS_RGB;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, quality, TRUE);
    jpeg_start_compress(&codec, TRUE);
    auto* row = static_cast<JSAMPROW>(const_cast<void*>(rgb.planes[0].data));
    for (int y = 0; y < rgb.height; ++y, row += rgb.planes[0].pitch) jpeg_write_scanlines(&codec, &row, 1);
    jpeg_finish_compress(&codec);
  });
  jpeg_destroy_compress(&codec);
  if (!encoded) throw Error(fmt::format("cannot encode a JPEG: {}", trap.message));
  destination.bytes.resize(destination.bytes.size() - destination.free_in_buffer);
  return std::move(destination.bytes);
}

}  // namespace saccade
