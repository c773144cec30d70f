// Takes frames along one camera route in this process, and has the backend read each where it lies.
#pragma once

#include "pipelines/doctor/check.h"
#include "pipelines/sources/common/routes.h"

namespace saccade::doctor {

/// The test card goes through the decoder, and every frame must be right. With no `route`, it takes whichever
/// a camera would. `gpu` is -1 for the CPU. Throws Error.
Check try_decoding(sources::Origin codec, std::optional<sources::Route> route, int gpu);

/// `name` is as `route_name` gives it, and any other is an InputError. `camera` is the URI for a route of CSI
/// or V4L2; if it is empty, the first camera is taken.
Check try_route(const std::string& name, const std::string& camera, int gpu);

}  // namespace saccade::doctor
