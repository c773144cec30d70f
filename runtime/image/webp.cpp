#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "runtime/image/codecs.h"

namespace saccade {
namespace {

std::string_view exif_of(const WebPData& file) {
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> demuxer(WebPDemux(&file), WebPDemuxDelete);
  WebPChunkIterator found;
  if (!demuxer || WebPDemuxGetChunk(demuxer.get(), "EXIF", 1, &found) == 0) return {};
  const std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  constexpr std::string_view kJpegPrefix("Exif\0\0", 6);  // Some writers copy it too.
  return exif.substr(exif.substr(0, kJpegPrefix.size()) == kJpegPrefix ? kJpegPrefix.size() : 0);
}

}  // namespace

Image decode_webp(std::string_view bytes, const std::string& name, std::int64_t max_pixels) {
  const auto refusal = [&](const char* cause) {
    return InputError(name + ": cannot decode the WebP: " + cause);
  };
  constexpr const char* kDamaged = "it is damaged or truncated";
  const WebPData file{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(file.bytes, file.size, &features) != VP8_STATUS_OK) throw refusal(kDamaged);
  if (features.has_animation != 0) throw refusal("it is an animation; convert it to a video");
  check_image_size(features.width, features.height, name, max_pixels);
  Image image(features.width, features.height);
  if (WebPDecodeRGBInto(file.bytes, file.size, image.pixels.data(), image.pixels.size(), 3 * image.width) ==
      nullptr)
    throw refusal(kDamaged);
  return apply_exif(std::move(image), exif_of(file));
}

}  // namespace saccade
