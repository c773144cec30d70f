// The V4L2 source against the kernel's vivid camera, with the stand-in driver as its GPU.
// tests/e2e/test_v4l2.py runs these in a virtual machine, where SACCADE_TEST_VIVID is set.
#include <cstdlib>
#include <deque>

#include "hal/device/backend.h"
#include "pipelines/sources/common/source.h"
#include "runtime/image/image.h"
#include "tests/jetson/libraries/stand_ins.h"
#include "tests/support/support.h"

namespace saccade::test {
namespace {

doctest::skip needs_vivid() { return {std::getenv("SACCADE_TEST_VIVID") == nullptr}; }

/// vivid shows 75% bars, with some text at the top. It truncates Y, U and V, which alone costs up to 3
/// levels.
void check_bars(Frame frame) {
  constexpr int kBars[8][3] = {{1, 1, 1}, {1, 1, 0}, {0, 1, 1}, {0, 1, 0},
                               {1, 0, 1}, {1, 0, 0}, {0, 0, 1}, {0, 0, 0}};
  frame.memory = Memory::host;  // The stand-in's "device" memory is.
  const Image image = to_image(hal::snapshot(frame, 8, 16));
  for (int bar = 0; bar < (frame.format == PixelFormat::grey ? 1 : 8); ++bar)
    for (int c = 0; c < 3; ++c) CHECK(std::abs(image.row(15)[3 * bar + c] - 191 * kBars[bar][c]) <= 3);
}

/// Holds on to some frames as a detector does, and to the last of them until the device is closed.
std::string stream(const std::string& device, const std::string& format, int gpu, int frames, bool copied) {
  INFO(device, " ", format);
  sources::CameraSettings settings;
  settings.uri = device;
  settings.format = format;
  settings.width = 320;
  settings.height = 180;
  sources::SourceOptions options;
  options.gpu = gpu;
  std::deque<sources::Capture> held;
  std::unique_ptr<sources::Source> source = sources::open_source(settings, options);
  const std::string route = source->info().route;
  const sources::SteadyClock::time_point deadline = sources::SteadyClock::now() + std::chrono::seconds(60);
  while (frames > 0 && sources::SteadyClock::now() < deadline) {
    std::optional<sources::Capture> capture = source->read();
    if (!capture) continue;
    if (!held.empty()) CHECK(capture->pts_ms > held.back().pts_ms);
    held.push_back(std::move(*capture));
    if (held.size() > 8) held.pop_front();
    --frames;
  }
  REQUIRE(frames == 0);
  source.reset();
  sources::open_source(settings, {});
  CHECK(held.back().copied == copied);
  check_bars(held.back().frame);
  held.clear();
  for (const std::string& complaint : stand_in::complaints()) FAIL_CHECK(complaint);
  return route;
}

TEST_CASE("vivid's bars are right in each format, on the single- and multi-planar interfaces" *
          needs_vivid()) {
  stand_in::reset("5");
  for (const char* device : {"/dev/video0", "v4l2:///dev/video1"})
    for (const char* format : {"nv12", "i420", "yuyv", "uyvy", "rgb", "bgr", "grey"})
      stream(device, format, -1, 2, false);
}

TEST_CASE("vivid streams by USERPTR, else DMABUF, else registered MMAP, else a copy" * needs_vivid()) {
  for (const char* device : {"/dev/video0", "/dev/video1"}) {
    std::set<std::string> refused;
    for (const auto& [route, call] :
         {std::pair("USERPTR", "cuMemHostAlloc"), std::pair("DMABUF", "cuImportExternalMemory"),
          std::pair("MMAP", "cuMemHostRegister_v2"), std::pair("copied once", "")}) {
      stand_in::reset("5", refused);
      CHECK(contains(stream(device, "yuyv", 0, 2 * sources::kFramesLent, refused.size() == 3), route));
      refused.insert(call);
    }
    stand_in::reset("4");  // A Nano.
    CHECK(contains(stream(device, "yuyv", 0, 2, true), "copied once"));
  }
}

}  // namespace
}  // namespace saccade::test
