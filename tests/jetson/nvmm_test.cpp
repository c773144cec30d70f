// Importing a Jetson's buffers, against stand-ins for NVIDIA's libraries. None of this is a board.
// tests/e2e/test_jetson.py runs the whole program on them.
#include <sys/mman.h>
#include <unistd.h>

#include "hal/frames/import.h"
#include "saccade/error.h"
#include "tests/jetson/libraries/stand_ins.h"
#include "tests/support/support.h"

namespace saccade::test {
namespace {

using stand_in::Surface;

Frame import(Surface& surface, std::shared_ptr<const void> owner = nullptr) {
  Frame frame{surface.width, surface.height, PixelFormat::nv12};
  frame.owner = std::move(owner);
  return hal::frames::import_nvmm({surface.payload.data(), surface.payload.size(), surface.openmax},
                                  std::move(frame), 0);
}

void check_planes(const Frame& frame, Surface& surface) {
  const std::uint8_t* starts[] = {surface.luma(), surface.chroma()};
  const int pitches[] = {surface.luma_pitch, surface.chroma_pitch};
  REQUIRE(frame.memory == (surface.block_linear ? Memory::texture : Memory::device));
  for (int i = 0; i < 2; ++i) {
    if (surface.block_linear) {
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

std::string error_of(const std::function<void()>& action) try {
  action();
  return "";
} catch (const Error& error) {
  return error.what();
}

TEST_CASE("pitch- and block-linear buffers of JetPack 4 to 6 are read in place, and released in order") {
  for (const std::string jetpack : {"4", "5", "6"}) {
    for (const bool block_linear : {false, true}) {
      INFO("JetPack ", jetpack, ", block-linear: ", block_linear);
      stand_in::reset(jetpack);
      Surface surface(64, 48, {true, true}, block_linear);
      bool sample_released = false;
      Frame frame = import(surface, {&surface, [&](const void*) {
                                       check_all_released();
                                       sample_released = true;
                                     }});
      check_planes(frame, surface);
      CHECK(frame.matrix == ColourMatrix::bt709);
      CHECK(frame.full_range);
      CHECK(!stand_in::complaints().empty());
      CHECK(!sample_released);
      frame = {};
      CHECK(sample_released);
    }
  }
}

TEST_CASE("a surface in CUDA memory needs no EGL, and one in system memory is refused") {
  stand_in::reset("7", {"NvBufSurfaceMapEglImage"});
  Surface surface(64, 48, {}, false);
  check_planes(import(surface), surface);
  constexpr int kMemoryTypeOffset = 16, kSystem = 6;
  stand_in::put(surface.payload.data(), kMemoryTypeOffset, kSystem);
  CHECK_THROWS_AS(import(surface), Error);
}

TEST_CASE("an import that fails at any step names it, and leaves nothing behind") {
  for (const std::string step :
       {"NvBufSurfaceMapEglImage", "ExtractFdFromNvBuffer", "NvBufferGetParams", "NvEGLImageFromFd",
        "cuGraphicsEGLRegisterImage", "cuGraphicsResourceGetMappedEglFrame", "cuTexObjectCreate"}) {
    stand_in::reset(contains(step, "Surface") ? "5" : "4", {step});
    Surface surface(64, 48, {}, true);
    surface.openmax = true;
    CHECK_MESSAGE(contains(error_of([&] { import(surface); }), step + " failed"), step);
    check_all_released();
  }
}

TEST_CASE("a capture driver's memory is shared with the GPU only from Xavier on") {
  constexpr std::size_t kBytes = 4096;
  std::vector<char> mapping(kBytes);
  const int dmabuf = memfd_create("dmabuf", MFD_CLOEXEC);
  REQUIRE(ftruncate(dmabuf, kBytes) == 0);
  for (const std::string jetpack : {"4", "4.4", "5", "6"}) {
    stand_in::reset(jetpack);
    CAPTURE(stand_in::board().sm);
    const std::string expected = stand_in::board().sm < 72 ? "this GPU has no I/O coherence" : "";
    CHECK(error_of([&] { hal::frames::allocate_pinned(kBytes, 0); }) == expected);
    CHECK(error_of([&] { hal::frames::register_host(mapping.data(), kBytes, 0); }) == expected);
    CHECK(error_of([&] { hal::frames::import_dmabuf(dmabuf, kBytes, 0); }) == expected);
    check_all_released();
  }
  close(dmabuf);
}

}  // namespace
}  // namespace saccade::test
