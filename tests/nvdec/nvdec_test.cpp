// The route through CUDA memory, as far as it goes without a GPU. tests/e2e/test_gpu_cameras.py has the rest.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <future>
#include <thread>

#include "pipelines/sources/common/source.h"
#include "pipelines/sources/gst/decoders.h"
#include "tests/bindings/launch.h"
#include "tests/nvdec/driver/driver.h"
#include "tests/nvdec/gpu.h"
#include "tests/support/support.h"

namespace saccade::test {
namespace {

constexpr const char* kClip = "models/sample/clip.mp4";

/// Gives GStreamer a registry of its own, in which the NVDEC plugin has found the stand-in.
bool has_plugins() {
  static const bool found = [] {
    if (std::getenv("GST_PLUGIN_SYSTEM_PATH") != nullptr) return false;
    static const Scratch folder;
    setenv("GST_REGISTRY", folder.path("registry.bin").c_str(), 1);
    setenv("GST_REGISTRY_FORK", "no", 1);
    setenv("GST_PLUGIN_SYSTEM_PATH", folder.path().c_str(), 1);
    for (const std::string name : {"app", "coreelements", "isomp4", "libav", "nvcodec", "playback",
                                   "typefindfunctions", "videoconvertscale", "videoparsersbad"}) {
      const std::string file = "libgst" + name + ".so", installed = SACCADE_GSTREAMER_PLUGINS "/" + file;
      if (access(installed.c_str(), F_OK) != 0 || symlink(installed.c_str(), folder.path(file).c_str()) != 0)
        return false;
    }
    // Another process makes the registry, so that this one loads the plugin on first use, as the program
    // does.
    const pid_t child = fork();
    if (child == 0) _exit(gst::list_decoders(0).empty() ? 1 : 0);
    return waitpid(child, nullptr, 0) == child;
  }();
  return found;
}

struct Played {
  sources::SourceInfo info;
  int frames = 0;
  int on_device = 0;
  int copies = 0;
  int in_order = 0;  ///< Frames that had the right picture and a later time, when they were let go.
};

/// Holds as many frames as a camera may, so that one written over while held would show.
Played play(const std::string& path, int repeat) {
  sources::CameraSettings settings;
  settings.name = settings.uri = path;
  settings.repeat = repeat;
  sources::SourceOptions options;
  options.gpu = 0;
  Played played;
  std::deque<sources::Capture> held;
  double previous_ms = -1;
  for (const auto source = sources::open_source(settings, options); !source->ended() || !held.empty();) {
    if (std::optional<sources::Capture> capture = source->read()) held.push_back(std::move(*capture));
    if (!source->ended()) played.info = source->info();
    if (held.empty() || (held.size() < sources::kFramesLent && !source->ended())) continue;
    const sources::Capture& oldest = held.front();
    const Frame& frame = oldest.frame;
    const auto holds_its_number = [&](const Plane& plane) {
      return *static_cast<const std::uint8_t*>(plane.data) == oldest.file_index % 256;
    };
    ++played.frames;
    played.on_device +=
        frame.memory == Memory::device && frame.planes[1].pitch % stand_in::kPitchAlignment == 0;
    played.copies += oldest.copied;
    played.in_order +=
        holds_its_number(frame.planes[0]) && holds_its_number(frame.planes[1]) && oldest.pts_ms > previous_ms;
    previous_ms = oldest.pts_ms;
    held.pop_front();
  }
  return played;
}

void check_in_place(const Played& played, const std::string& decoder, int frames) {
  CHECK(played.info.decoder == decoder);
  CHECK(played.info.route == "CUDA memory, read in place");
  CHECK(played.frames == frames);
  CHECK(played.on_device == frames);
  CHECK(played.in_order == frames);
  CHECK(played.copies == 0);
}

TEST_CASE("streams that start while the plugin loads all stay in CUDA memory" *
          doctest::skip(!has_plugins())) {
  stand_in::expect_video(320, 180);
  std::vector<std::future<Played>> streams;
  for (int i = 0; i < 16; ++i) {
    streams.push_back(std::async(std::launch::async, play, kClip, 2));
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
  }
  for (std::future<Played>& stream : streams) check_in_place(stream.get(), "nvh264dec", 100);
  CHECK(stand_in::ledger().downloads == 0);
  CHECK(stand_in::ledger().allocations == 0);
  CHECK(stand_in::ledger().decoders == 0);
}

TEST_CASE("HEVC gives every frame each time that it is played" *
          doctest::skip(!has_plugins() || std::getenv("SACCADE_TEST_DATA") == nullptr)) {
  stand_in::expect_video(1920, 1080);
  check_in_place(play(data("video/Retail02_short.mp4"), 3), "nvh265dec", 3 * 603);
}

TEST_CASE("frames that are brought to the host are counted" * doctest::skip(!has_plugins())) {
  stand_in::expect_video(320, 180);
  setenv("SACCADE_DECODE", "copy", 1);
  const Played played = play(kClip, 1);
  unsetenv("SACCADE_DECODE");
  CHECK(played.info.decoder == "nvh264dec");
  CHECK(played.in_order == 50);
  CHECK(played.copies == 50);
  CHECK(stand_in::ledger().downloads.exchange(0) == 2 * 50);
}

TEST_CASE("saccadedetect gives the decoder its context, and copies nothing" * doctest::skip(!has_plugins())) {
  stand_in::expect_video(320, 180);
  gst::initialise();
  const gst::Ref<GstElementFactory> nvdec(gst_element_factory_find("nvh264dec"));
  gst_plugin_feature_set_rank(GST_PLUGIN_FEATURE(nvdec.get()), GST_RANK_PRIMARY + 1);
  for (const std::string decoder : {"qtdemux ! h264parse ! nvh264dec", "decodebin", "decodebin3"}) {
    INFO(decoder);
    Launched launched(std::string("filesrc location=") + kClip + " ! " + decoder + " ! " + kDetectShapes +
                      "size=32 precision=fp32");
    REQUIRE(launched.play());
    CHECK(launched.count_the_rest() == 50);
    CHECK(launched.results().size() == 50);
    CHECK(launched.error == "");
    CHECK(stand_in::frames_in_device_memory.exchange(0) == 50);
    CHECK(stand_in::ledger().downloads.exchange(0) == 0);
  }
}

TEST_CASE("a stream that NVDEC refuses is decoded in software" * doctest::skip(!has_plugins())) {
  stand_in::expect_video(0, 0);
  const Played played = play(kClip, 1);
  CHECK(played.info.decoder == "avdec_h264");
  CHECK(played.frames == 50);
}

}  // namespace
}  // namespace saccade::test
