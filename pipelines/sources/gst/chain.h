// The second half of a source's pipeline: the decoder, and what brings its frames to a form that kernels
// read.
#pragma once

#include <vector>

#include "pipelines/sources/common/routes.h"
#include "pipelines/sources/gst/support.h"

namespace saccade::gst {

using sources::Route;

struct ChainRequest {
  Route route = Route::in_place;
  int gpu = -1;
  bool live = false;
  bool decode = true;
  bool insist = false;  ///< Take `route` even if it has failed on this machine before.
};

struct Chain {
  std::vector<Ref<GstElement>> elements;  ///< In order, not yet linked.
  GstElement* tap = nullptr;              ///< Whole encoded pictures enter this one. Null for raw video.
  std::string decoder = "none";
  bool hardware = false;    ///< Of the decoder.
  bool jetson = false;      ///< NVIDIA's elements for a Jetson give the frames.
  bool in_place = false;    ///< Frames arrive in the GPU's memory.
  bool downloaded = false;  ///< They were there, and are brought to the host.
};

/// For a stream with these caps. Throws Error when no decoder is installed for it.
Chain make_chain(const GstCaps* caps, const ChainRequest& request);

}  // namespace saccade::gst
