#include "pipelines/sources/gst/decoders.h"
#include "pipelines/sources/gst/entry.h"
#include "saccade/error.h"

namespace saccade::gst {
namespace {

InputError absent(const std::string& what) {
  return InputError(sources::redact(what) + ": video needs GStreamer, and this saccade was built without it");
}

}  // namespace

bool available() { return false; }

std::vector<Decoder> list_decoders(int) { return {}; }

Decoder find_decoder(const std::string& codec, std::optional<sources::Route>, int) { return {codec}; }

std::map<std::string, std::string> list_versions() { return {}; }

bool is_live(const std::string&) { return false; }

void check_stream(const sources::CameraSettings& settings) {
  throw absent(settings.uri + settings.gstreamer);
}

std::unique_ptr<sources::Source> open_stream(const sources::CameraSettings& settings,
                                             const sources::SourceOptions&) {
  throw absent(settings.uri + settings.gstreamer);
}

}  // namespace saccade::gst
