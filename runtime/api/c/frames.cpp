// saccade_frame.
#include <climits>

#include "hal/frames/layout.h"
#include "runtime/api/c/handles.h"
#include "saccade/image.h"

namespace saccade::c_api {
namespace {

static_assert(static_cast<int>(PixelFormat::uyvy) == SACCADE_UYVY &&
              static_cast<int>(Memory::device) == SACCADE_DEVICE_MEMORY &&
              static_cast<int>(ColourMatrix::bt709) == SACCADE_BT709);

template <class Choice>
Choice choice_of(int value, int last, const char* name) {
  if (value < 0 || value > last)
    throw InputError(fmt::format("a frame's {} is {}, and must be from 0 to {}", name, value, last));
  return static_cast<Choice>(value);
}

Frame view_of(const saccade_pixels& pixels) {
  Frame frame;
  frame.width = pixels.width;
  frame.height = pixels.height;
  frame.format = choice_of<PixelFormat>(pixels.format, SACCADE_UYVY, "format");
  frame.memory = choice_of<Memory>(pixels.memory, SACCADE_DEVICE_MEMORY, "memory");
  frame.matrix = choice_of<ColourMatrix>(pixels.matrix, SACCADE_BT709, "matrix");
  frame.full_range = pixels.full_range != 0;
  frame.rotation = pixels.rotation;
  for (int i = 0; i < 3; ++i) {
    const saccade_plane& plane = pixels.planes[i];
    if (plane.pitch > INT_MAX)
      throw InputError(fmt::format("a frame's plane {} has a pitch of more than 2 GiB, or below zero", i));
    frame.planes[i] = {plane.data, static_cast<int>(plane.pitch)};
  }
  hal::frames::check_frame(frame);

  const saccade_plane* plane = pixels.planes;
  for (const hal::frames::PlaneSize& size : hal::frames::plane_sizes(frame)) {
    const std::size_t needed = plane->pitch * (size.rows - 1) + size.row_bytes;
    if (plane->size < needed)
      throw InputError(fmt::format("a frame of {}x{} needs {} bytes in plane {}, whose size is {}",
                                   frame.width, frame.height, needed, plane - pixels.planes, plane->size));
    ++plane;
  }
  return frame;
}

struct Loan {
  ~Loan() {
    if (release != nullptr) release(user);
  }

  saccade_release_callback release = nullptr;
  void* user = nullptr;
};

}  // namespace

extern "C" {

saccade_status saccade_frame_wrap(const saccade_pixels* pixels, saccade_release_callback release, void* user,
                                  saccade_frame** frame) {
  return guarded([&] {
    const auto loan = std::make_shared<Loan>();
    give_handle(frame, "frame", [&] {
      Frame view = view_of(required(pixels, "pixels"));
      view.owner = loan;
      return std::make_shared<FrameObject>(std::move(view));
    });
    loan->release = release;  // Only now, since a call that fails releases nothing.
    loan->user = user;
  });
}

saccade_status saccade_frame_read(const char* path, saccade_frame** frame) {
  return guarded([&] {
    give_handle(frame, "frame",
                [&] { return std::make_shared<FrameObject>(read_image(text_of(path, "path"))); });
  });
}

}  // extern "C"
}  // namespace saccade::c_api
