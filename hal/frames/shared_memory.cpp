#include <fcntl.h>
#include <unistd.h>

#include "hal/frames/driver.h"
#include "hal/frames/import.h"
#include "saccade/error.h"

namespace saccade::hal::frames {
namespace {

/// CU_MEMHOSTALLOC_DEVICEMAP, and CU_MEMHOSTREGISTER_DEVICEMAP.
constexpr unsigned kMapForDevice = 2;

/// A Jetson has I/O coherence from Xavier on.
void need_io_coherence(int gpu) {
  const auto attribute = [gpu](int which) {
    int device = 0, value = 0;
    call("cuDeviceGet", &device, gpu);
    call("cuDeviceGetAttribute", &value, which, device);
    return value;
  };
  constexpr int kIntegrated = 18, kComputeCapabilityMajor = 75;
  if (attribute(kIntegrated) != 0 && attribute(kComputeCapabilityMajor) < 7)
    throw Error("this GPU has no I/O coherence");
}

SharedMemory share(void* host, std::shared_ptr<Lease> lease) {
  void* device = nullptr;
  call("cuMemHostGetDevicePointer_v2", &device, host, 0U);
  return {host, device, std::move(lease)};
}

}  // namespace

SharedMemory allocate_pinned(std::size_t bytes, int gpu) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const ContextScope scope(gpu);
  need_io_coherence(gpu);
  auto lease = std::make_shared<Lease>(gpu, nullptr);
  void* host = nullptr;
  std::size_t room = bytes + 2 * page;  // The driver packs small allocations into shared pages.
  call("cuMemHostAlloc", &host, room, kMapForDevice);
  lease->on_release([host] { call("cuMemFreeHost", host); });
  return share(std::align(page, bytes, host, room), std::move(lease));
}

SharedMemory register_host(void* host, std::size_t bytes, int gpu) {
  const ContextScope scope(gpu);
  need_io_coherence(gpu);
  auto lease = std::make_shared<Lease>(gpu, nullptr);
  call("cuMemHostRegister_v2", host, bytes, kMapForDevice);
  lease->on_release([host] { call("cuMemHostUnregister", host); });
  return share(host, std::move(lease));
}

SharedMemory import_dmabuf(int descriptor, std::size_t bytes, int gpu) {
  const ContextScope scope(gpu);
  need_io_coherence(gpu);
  auto lease = std::make_shared<Lease>(gpu, nullptr);
  ExternalMemoryDescription handle;
  handle.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);  // A successful import takes it over.
  handle.size = bytes;
  void* memory = nullptr;
  try {
    call("cuImportExternalMemory", &memory, &handle);
  } catch (...) {
    close(handle.descriptor);
    throw;
  }
  lease->on_release([memory] { call("cuDestroyExternalMemory", memory); });
  ExternalBufferDescription range;
  range.size = bytes;
  void* device = nullptr;
  call("cuExternalMemoryGetMappedBuffer", &device, memory, &range);
  lease->on_release([device] { call("cuMemFree_v2", device); });
  return {nullptr, device, std::move(lease)};
}

}  // namespace saccade::hal::frames
