// Tries camera routes in child processes, where a crash or a hang harms nothing, and records which of them
// work.
#pragma once

#include <vector>

#include "pipelines/doctor/check.h"
#include "pipelines/doctor/survey.h"
#include "pipelines/sources/common/routes.h"

namespace saccade::doctor {

/// Every route of each codec, of the first CSI sensor, and of each V4L2 camera. `gpu` is -1 for the CPU.
std::vector<Check> vet_all_routes(const Survey& survey, int gpu);

/// A `sources::RouteVetting`. For each way in that the camera may use, it tries the routes from the best
/// down, until one is known to work. A process does that once.
void vet_routes_for(const sources::CameraSettings& camera, int gpu);

}  // namespace saccade::doctor
