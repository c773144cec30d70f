// A stand-in for libnvbufsurface of JetPack 5 and later.
#include "tests/jetson/libraries/stand_ins.h"

namespace stand_in {

extern "C" int NvBufSurfaceMapEglImage(void* payload, int) {
  constexpr std::size_t kList = 24, kEglImage = 312;
  Surface& surface = Surface::described_by(payload);
  if (has_fault(__func__) || surface.freed || !egl_works()) return -1;
  put(get<void*>(payload, kList), kEglImage, &surface);
  acquire("EGLImage", &surface);
  return 0;
}

extern "C" int NvBufSurfaceUnMapEglImage(void* payload, int) {
  release("EGLImage", &Surface::described_by(payload));
  return 0;
}

}  // namespace stand_in
