// media.h for a build without GStreamer.
#include "pipelines/stages/clips/media.h"
#include "saccade/error.h"

namespace saccade::clips {

bool can_mux(const std::string&) { return false; }

std::unique_ptr<Muxer> open_muxer(Descriptor, const Packet&) { throw Error("this build has no GStreamer"); }

std::unique_ptr<Encoder> open_encoder() { throw Error("this build has no GStreamer"); }

}  // namespace saccade::clips
