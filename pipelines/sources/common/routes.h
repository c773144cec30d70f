// The ways by which pixels can reach the detector, and which of them have been seen to work on this machine.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/sources/common/settings.h"

namespace saccade::sources {

/// From best to most certain. A source that fails on one before its first frame tries the next.
enum class Route { in_place, copy, software };

/// What a route begins at. `h264` stands for every codec but MJPEG, since one element decodes them all. The
/// last two give raw frames, and so have no software route.
enum class Origin { h264, mjpeg, csi, v4l2 };

/// Best first.
std::vector<Route> routes_of(Origin origin);

/// Such as "h264-in-place".
std::string route_name(Origin origin, Route route);

/// Where to begin, for frames that `gpu` will read, or the CPU for -1. SACCADE_DECODE may name a plainer
/// route, and a wrong value is an InputError.
Route first_route(int gpu);

/// What the doctor found, with this program on this system. Empty where it has not tried the route.
std::optional<bool> route_works(Origin origin, Route route);

/// For this process, and in the user's cache folder for later ones.
void record_route(Origin origin, Route route, bool works);

/// `route`, or the next after it that has not failed.
Route usable_route(Origin origin, Route route);

/// Tries the routes that a camera may take, and records what it finds.
using RouteVetting = std::function<void(const CameraSettings&, int gpu)>;

/// Call it before any camera opens. Without it, `vet_routes` does nothing.
void set_route_vetting(RouteVetting vetting);
void vet_routes(const CameraSettings& settings, int gpu);

}  // namespace saccade::sources
