// How fast this machine runs a few standard layers and the bundled sample, by `saccade bench` in child
// processes.
#pragma once

#include <vector>

#include "pipelines/doctor/check.h"

namespace saccade::doctor {

/// `gpu` is -1 for the CPU. With `video`, the sample's clip is decoded and detected too.
std::vector<Check> measure_timings(int gpu, bool video);

}  // namespace saccade::doctor
