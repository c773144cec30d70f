#include "pipelines/sources/gst/decoders.h"

#include "base/log.h"
#include "pipelines/sources/gst/chain.h"
#include "saccade/error.h"

namespace saccade::gst {

std::vector<Decoder> list_decoders(int gpu) {
  initialise();
  std::vector<Decoder> decoders;
  for (const auto& [codec, type] :
       {std::pair{"H.264", "video/x-h264"}, {"H.265", "video/x-h265"}, {"MJPEG", "image/jpeg"}}) {
    const Ref<GstCaps> caps(gst_caps_new_empty_simple(type));
    try {
      const Chain chain = make_chain(caps.get(), {Route::in_place, gpu});
      decoders.push_back({codec, chain.decoder, chain.hardware, chain.in_place});
    } catch (const Error& error) {
      log::debug("{}", error.what());
      decoders.push_back({codec});
    }
  }
  return decoders;
}

}  // namespace saccade::gst
