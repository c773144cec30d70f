#include "pipelines/sources/gst/decoders.h"

#include "base/log.h"
#include "pipelines/sources/gst/chain.h"
#include "saccade/error.h"

namespace saccade::gst {

Decoder find_decoder(const std::string& codec, std::optional<Route> route, int gpu) {
  initialise();
  const std::map<std::string, const char*> types{
      {"H.264", "video/x-h264"}, {"H.265", "video/x-h265"}, {"MJPEG", "image/jpeg"}};
  const Ref<GstCaps> caps(gst_caps_new_empty_simple(types.at(codec)));
  ChainRequest request{route.value_or(Route::in_place), gpu};
  request.insist = route.has_value();
  try {
    const Chain chain = make_chain(caps.get(), request);
    return {codec, chain.decoder, chain.hardware, chain.in_place};
  } catch (const Error& error) {
    log::debug("{}", error.what());
    return {codec};
  }
}

std::vector<Decoder> list_decoders(int gpu) {
  std::vector<Decoder> decoders;
  for (const char* codec : {"H.264", "H.265", "MJPEG"})
    decoders.push_back(find_decoder(codec, std::nullopt, gpu));
  return decoders;
}

std::map<std::string, std::string> list_versions() {
  initialise();
  std::map<std::string, std::string> versions{{"gstreamer", Ref<gchar>(gst_version_string()).get()}};
  for (const char* element : {"nvv4l2decoder", "nvvidconv", "nvarguscamerasrc", "nvh264dec", "avdec_h264",
                              "jpegdec", "h264parse", "rtspsrc", "v4l2src"}) {
    const Ref<GstElementFactory> factory(gst_element_factory_find(element));
    GstPlugin* plugin = factory ? gst_plugin_feature_get_plugin(GST_PLUGIN_FEATURE(factory.get())) : nullptr;
    if (plugin == nullptr) continue;
    versions[element] = gst_plugin_get_version(plugin);
    gst_object_unref(plugin);
  }
  return versions;
}

}  // namespace saccade::gst
