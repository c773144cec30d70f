// The Jetson routes, against stand-ins for NVIDIA's libraries and elements. None of this is a board.
#include <unistd.h>

#include <cstdlib>

#include "hal/frames/import.h"
#include "pipelines/sources/common/source.h"
#include "saccade/error.h"
#include "tests/jetson/elements.h"
#include "tests/jetson/libraries/stand_ins.h"
#include "tests/support/support.h"

namespace saccade::test {
namespace {

using stand_in::Picture;

constexpr int kCudaDevice = 2, kSurfaceArray = 4, kSystem = 6;
constexpr int kNv12Bt709Full = 34;

Frame import(std::vector<char>& descriptor, std::shared_ptr<const void> owner = nullptr) {
  Frame frame{Picture::kWidth, Picture::kHeight, PixelFormat::nv12};
  frame.owner = std::move(owner);
  return hal::frames::import_nvmm({descriptor.data(), descriptor.size(), true}, std::move(frame), 0);
}

void check_planes(const Frame& frame, const Picture& picture) {
  const std::uint8_t* starts[] = {picture.bytes.data(), picture.bytes.data() + Picture::kChromaOffset};
  const int pitches[] = {Picture::kLumaPitch, Picture::kChromaPitch};
  REQUIRE(frame.memory == (picture.block_linear ? Memory::texture : Memory::device));
  for (int i = 0; i < 2; ++i) {
    if (picture.block_linear) {
      CHECK(frame.planes[i].texture == reinterpret_cast<std::uintptr_t>(starts[i]));
    } else {
      CHECK(frame.planes[i].data == starts[i]);
      CHECK(frame.planes[i].pitch == pitches[i]);
    }
  }
}

void check_all_released() {
  for (const std::string& complaint : stand_in::complaints()) FAIL_CHECK(complaint);
}

TEST_CASE("pitch- and block-linear buffers of JetPack 4 and 5 are read in place, and released in order") {
  for (const bool old : {false, true}) {
    for (const bool block_linear : {false, true}) {
      INFO("JetPack 4: ", old, ", block-linear: ", block_linear);
      stand_in::reset();
      Picture picture(50, block_linear);
      std::vector<char> storage;
      std::vector<char> descriptor =
          old ? make_nvbuffer(picture) : make_surface(picture, kSurfaceArray, kNv12Bt709Full, storage);
      bool sample_released = false;
      Frame frame = import(descriptor, {&picture, [&](const void*) {
                                          check_all_released();
                                          sample_released = true;
                                        }});
      check_planes(frame, picture);
      CHECK((old || (frame.matrix == ColourMatrix::bt709 && frame.full_range)));
      CHECK(!stand_in::complaints().empty());
      CHECK(!sample_released);
      frame = {};
      CHECK(sample_released);
    }
  }
}

TEST_CASE("a surface in CUDA memory needs no EGL, and one in system memory is refused") {
  stand_in::reset();
  Picture picture(50, false);
  std::vector<char> storage;
  std::vector<char> surface = make_surface(picture, kCudaDevice, kNv12Bt709Full, storage);
  check_planes(import(surface), picture);
  CHECK(stand_in::calls_of("NvBufSurfaceMapEglImage") == 0);
  surface = make_surface(picture, kSystem, kNv12Bt709Full, storage);
  CHECK_THROWS_AS(import(surface), Error);
}

TEST_CASE("an import that fails at any step names it, and leaves nothing behind") {
  for (const std::string step :
       {"NvBufSurfaceMapEglImage", "ExtractFdFromNvBuffer", "NvBufferGetParams", "NvEGLImageFromFd",
        "cuGraphicsEGLRegisterImage", "cuGraphicsResourceGetMappedEglFrame", "cuTexObjectCreate"}) {
    stand_in::reset({step});
    Picture picture(50, true);
    std::vector<char> storage;
    std::vector<char> descriptor =
        contains(step, "Surface") ? make_surface(picture, kSurfaceArray, 6, storage) : make_nvbuffer(picture);
    std::string message;
    try {
      import(descriptor);
    } catch (const Error& error) {
      message = error.what();
    }
    CHECK_MESSAGE(contains(message, step + " failed"), step);
    check_all_released();
  }
}

struct Played {
  sources::SourceInfo info;
  int frames = 0;
  int copies = 0;
  Memory memory = Memory::host;
  int luma = 0;
};

Played play(const std::string& uri, std::set<std::string> refused = {}) {
  stand_in::install_elements();
  stand_in::reset(std::move(refused));
  sources::CameraSettings settings;
  settings.name = settings.uri = uri;
  sources::SourceOptions options;
  options.gpu = 0;
  Played played;
  for (const auto source = sources::open_source(settings, options); !source->ended() && played.frames < 50;) {
    const std::optional<sources::Capture> capture = source->read();
    if (!capture) continue;
    const Plane& plane = capture->frame.planes[0];
    const void* luma = plane.texture != 0 ? reinterpret_cast<const void*>(plane.texture) : plane.data;
    played = {source->info(), played.frames + 1, played.copies + (capture->copied ? 1 : 0),
              capture->frame.memory, *static_cast<const std::uint8_t*>(luma)};
  }
  check_all_released();
  return played;
}

TEST_CASE("a Jetson's decoder and CSI camera give textures, and fall back to a copy if EGL fails") {
  for (const std::string uri : {"models/sample/clip.mp4", "csi://1"}) {
    CAPTURE(uri);
    const Played direct = play(uri);
    CHECK(direct.info.decoder == (uri == "csi://1" ? "none" : "nvv4l2decoder"));
    CHECK(direct.info.route == "NVMM, read in place");
    CHECK(direct.memory == Memory::texture);
    CHECK(direct.copies == 0);
    const Played copied = play(uri, {"cuGraphicsEGLRegisterImage"});
    CHECK(stand_in::calls_of("cuGraphicsEGLRegisterImage") == 1);
    CHECK(copied.memory == Memory::host);
    CHECK(copied.copies == 50);
    for (const Played& played : {direct, copied}) {
      CHECK(played.frames == 50);
      CHECK(played.luma == stand_in::kLuma);
    }
  }
}

bool has_software_decoder() {
  return std::getenv("GST_PLUGIN_SYSTEM_PATH") == nullptr &&
         access(SACCADE_GSTREAMER_PLUGINS "/libgstlibav.so", F_OK) == 0;
}

TEST_CASE("a hardware decoder that fails gives way to software" * doctest::skip(!has_software_decoder())) {
  const Played played = play("models/sample/clip.mp4", {"nvv4l2decoder"});
  CHECK(played.info.decoder == "avdec_h264");
  CHECK(played.frames == 50);
}

}  // namespace
}  // namespace saccade::test
