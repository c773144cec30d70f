#include "pipelines/doctor/route_trial.h"

#include <fmt/core.h>

#include "base/join.h"
#include "hal/device/backend.h"
#include "pipelines/doctor/child_process.h"
#include "pipelines/doctor/test_card.h"
#include "pipelines/sources/common/driver_call.h"
#include "pipelines/sources/common/uri.h"
#include "pipelines/sources/gst/decoders.h"
#include "pipelines/sources/v4l2/modes.h"

namespace saccade::doctor {
namespace {

using sources::Origin;
using sources::Route;

/// Over twice a decoder's pool, so that each buffer is seen to hold a new picture.
constexpr int kTrialFrames = 64;
constexpr std::chrono::seconds kTrialTime(20), kStopTime(10);

struct Trial {
  sources::SourceInfo info;
  int frames = 0, right = 0, copied = 0;
  int width = 0, height = 0;
};

/// Until the source ends, or has given `wanted` frames.
Trial run_trial(sources::CameraSettings settings, std::optional<Route> route, int gpu, int wanted,
                const std::function<bool(const Frame&, int index)>& is_right) {
  settings.name = "the doctor's test";
  sources::SourceOptions options;
  options.gpu = gpu;
  options.only_route = route;
  Trial trial;
  std::unique_ptr<sources::Source> source = sources::open_source(settings, options);
  const auto deadline = sources::SteadyClock::now() + kTrialTime;
  while (trial.frames < wanted && !source->ended() && sources::SteadyClock::now() < deadline) {
    const std::optional<sources::Capture> capture = source->read();
    if (!capture) continue;
    trial.right += is_right(capture->frame, trial.frames++) ? 1 : 0;
    trial.copied += capture->copied ? 1 : 0;
    trial.width = capture->frame.width;
    trial.height = capture->frame.height;
  }
  trial.info = source->info();
  source.reset();
  if (!sources::await_driver_calls(settings.name, kStopTime)) throw Error("it cannot be stopped");
  if (trial.frames == 0) throw Error("no frame came");
  return trial;
}

Check not_offered() { return {"", Check::Result::skipped, "this machine does not offer it"}; }

/// A compressed format would go to a decoder, which has routes of its own.
std::string raw_format_of(const std::string& path) {
  for (const v4l2::Mode& mode : v4l2::list_modes(v4l2::Device(path), {}, false))
    if (mode.format->pixels) return mode.format->name;
  return "";
}

/// What a camera sees is not known, so each frame has only to be readable. No picture is kept.
Check try_camera(Origin origin, const std::string& uri, Route route, int gpu) {
  constexpr int kCameraFrames = 20;
  sources::CameraSettings settings;
  settings.uri = !uri.empty() ? uri : origin == Origin::csi ? "csi://0" : "/dev/video0";
  if (origin == Origin::v4l2) {
    settings.format = raw_format_of(sources::path_of(settings.uri));
    if (settings.format.empty()) return {"", Check::Result::skipped, "it has no raw format"};
  }
  const Trial trial = run_trial(settings, route, gpu, kCameraFrames, [](const Frame& frame, int) {
    return hal::snapshot(frame, 16, 16).owner != nullptr;
  });
  if (trial.info.route_taken != route) return not_offered();
  return {"", Check::Result::passed,
          fmt::format("{} frames of {}x{} were read ({})", trial.frames, trial.width, trial.height,
                      trial.info.route)};
}

}  // namespace

Check try_decoding(Origin codec, std::optional<Route> route, int gpu) {
  const bool jpeg = codec == Origin::mjpeg;
  const char* codec_name = jpeg ? "MJPEG" : "H.264";
  const gst::Decoder decoder = gst::find_decoder(codec_name, route, gpu);
  if (decoder.element.empty())
    return {"", Check::Result::skipped, fmt::format("nothing decodes {}", codec_name)};
  if (route && *route != (decoder.in_place   ? Route::in_place
                          : decoder.hardware ? Route::copy
                                             : Route::software))
    return not_offered();
  const MemoryFile file(jpeg ? test_card_mjpeg(kTrialFrames) : test_card_stream(kTrialFrames));
  sources::CameraSettings settings;
  settings.gstreamer =
      "filesrc location=" + file.path() + (jpeg ? "" : " ! video/x-h264,framerate=25/1 ! h264parse");
  const Trial trial = run_trial(settings, route, gpu, kTrialFrames + 1, [&](const Frame& frame, int index) {
    const Image picture = to_image(hal::snapshot(frame, kTestCardWidth, kTestCardHeight));
    return jpeg ? is_jpeg_test_card(picture, index) : is_test_card(picture, index);
  });
  return {"", trial.right == kTrialFrames ? Check::Result::passed : Check::Result::failed,
          fmt::format("{} of {} frames from {} were right, and {} were copied ({})", trial.right,
                      kTrialFrames, trial.info.decoder, trial.copied, trial.info.route)};
}

Check try_route(const std::string& name, const std::string& camera, int gpu) {
  std::vector<std::string> known;
  for (const Origin origin : {Origin::h264, Origin::mjpeg, Origin::csi, Origin::v4l2}) {
    for (const Route route : sources::routes_of(origin)) {
      known.push_back(sources::route_name(origin, route));
      if (name != known.back()) continue;
      return attempt(name, [&] {
        if (route == Route::in_place && gpu < 0) return Check{"", Check::Result::skipped, "there is no GPU"};
        return origin == Origin::h264 || origin == Origin::mjpeg ? try_decoding(origin, route, gpu)
                                                                 : try_camera(origin, camera, route, gpu);
      });
    }
  }
  throw InputError(fmt::format("there is no route '{}': it should be one of {}", name, join(known)));
}

}  // namespace saccade::doctor
