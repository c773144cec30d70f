// Which decoder a source would use for each common codec, and the versions of the plugins.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipelines/sources/common/routes.h"

namespace saccade::gst {

struct Decoder {
  std::string codec;
  std::string element;  ///< Empty when none is installed.
  bool hardware = false;
  bool in_place = false;  ///< Its frames are offered in the GPU's memory.
};

/// For frames that `gpu` will read, or the CPU for -1. Empty in a build without GStreamer.
std::vector<Decoder> list_decoders(int gpu);

/// For a codec that `list_decoders` names. With no `route`, it is the one that a camera would get.
Decoder find_decoder(const std::string& codec, std::optional<sources::Route> route, int gpu);

/// Of GStreamer, and of the plugin behind each element that matters and is installed.
std::map<std::string, std::string> list_versions();

}  // namespace saccade::gst
