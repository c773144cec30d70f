// A stand-in for libnvbuf_utils of JetPack 4.
#include <cstdio>

#include "tests/jetson/libraries/stand_ins.h"

namespace stand_in {
namespace {

/// The only buffer that NvBufferCreate makes, which has no pixels.
constexpr int kCreated = 1000;
int created_format = 0;

Surface* open_surface(int descriptor) {
  Surface* surface = Surface::with_descriptor(descriptor);
  return surface == nullptr || surface->freed || surface->descriptor_closed ? nullptr : surface;
}

}  // namespace

extern "C" {

int ExtractFdFromNvBuffer(void* buffer, int* descriptor) {
  if (has_fault(__func__) || board().jetpack > 4) return -1;
  const Surface& surface = Surface::described_by(buffer);
  *descriptor = surface.descriptor;
  if (surface.openmax) acquire("descriptor", &surface);
  return 0;
}

/// NVIDIA's compositor calls it for OpenMAX's memory alone. Any other descriptor is the pool's, which uses it
/// again.
int NvReleaseFd(int descriptor) {
  Surface& surface = *Surface::with_descriptor(descriptor);
  if (surface.openmax)
    release("descriptor", &surface);
  else if (!surface.descriptor_closed.exchange(true))
    complain("a pool's descriptor was released");
  return 0;
}

int NvBufferCreate(int* descriptor, int, int, int, int format) {
  *descriptor = kCreated;
  created_format = format;
  acquire("buffer", &created_format);
  return 0;
}

int NvBufferDestroy(int descriptor) {
  if (descriptor != kCreated) return -1;
  release("buffer", &created_format);
  return 0;
}

int NvBufferGetParams(int descriptor, void* parameters) {
  constexpr std::size_t kFormat = 28, kPlanes = 32, kPitches = 68;
  if (descriptor == kCreated) {  // The formats ahead of NV12 are the planar ones.
    put(parameters, kPlanes, created_format < board().nv12 ? 3 : 2);
    return 0;
  }
  const Surface* surface = open_surface(descriptor);
  if (has_fault(__func__) || surface == nullptr) return -1;
  const Colour colour = surface->colour;
  put(parameters, kFormat, (colour.bt709 ? board().nv12_709 : board().nv12) + (colour.full_range ? 1 : 0));
  put(parameters, kPlanes, 2);
  put(parameters, kPitches, surface->luma_pitch);
  put(parameters, kPitches + 4, surface->chroma_pitch);
  return 0;
}

void* NvEGLImageFromFd(void*, int descriptor) {
  if (!egl_works()) std::puts("NvEGLImageFromFd: No EGLDisplay to create EGLImage");
  Surface* surface = open_surface(descriptor);
  if (has_fault(__func__) || surface == nullptr || !egl_works()) return nullptr;
  acquire("EGLImage", surface, surface->openmax ? "descriptor" : "");
  return surface;
}

int NvDestroyEGLImage(void*, void* image) {
  release("EGLImage", image);
  return 0;
}

}  // extern "C"

}  // namespace stand_in
