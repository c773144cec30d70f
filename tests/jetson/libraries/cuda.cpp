// A stand-in for the CUDA driver.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "tests/jetson/libraries/stand_ins.h"

namespace stand_in {
namespace {

constexpr int kNotSupported = 801;

int primary_context = 0;
thread_local int context_depth = 0;

void need_context(const char* function) {
  if (context_depth == 0) complain(std::string(function) + " with no current context");
}

int take(const char* function, const char* kind, const void* object, const char* parent = "") {
  need_context(function);
  if (has_fault(function)) return kNotSupported;
  acquire(kind, object, parent);
  return 0;
}

int give_back(const char* kind, const void* object) {
  need_context(kind);
  release(kind, object);
  return 0;
}

struct External {
  void* address;
  std::size_t bytes;
};

}  // namespace

extern "C" {

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return *version = board().jetpack == 4 ? 10020 : 11040, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDevicePrimaryCtxRetain(void** context, int) { return *context = &primary_context, 0; }
int cuCtxPushCurrent_v2(void*) { return ++context_depth, 0; }
int cuCtxPopCurrent_v2(void**) { return --context_depth, 0; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
  constexpr int kIntegrated = 18, kComputeCapabilityMajor = 75;
  *value = attribute == kIntegrated ? 1 : board().sm / 10;
  return attribute == kIntegrated || attribute == kComputeCapabilityMajor ? 0 : kNotSupported;
}

int cuGraphicsEGLRegisterImage(void** resource, void* image, unsigned) {
  *resource = image;
  return take(__func__, "registration", image, "EGLImage");
}

int cuGraphicsUnregisterResource(void* resource) {
  if (is_held("texture", static_cast<Surface*>(resource)->luma()))
    complain("registration released before texture");
  return give_back("registration", resource);
}

int cuGraphicsResourceGetMappedEglFrame(void* frame, void* resource, unsigned, unsigned) {
  Surface& surface = *static_cast<Surface*>(resource);
  put(frame, 0, surface.luma());
  put(frame, 8, surface.chroma());
  put(frame, 24, surface.width);
  put(frame, 28, surface.height);
  put(frame, 36, surface.block_linear ? 0 : surface.luma_pitch);
  put(frame, 40, 2);
  put(frame, 48, surface.block_linear ? 0 : 1);
  return has_fault(__func__) ? kNotSupported : 0;
}

int cuTexObjectCreate(const void** texture, const void* resource, const void* sampling, const void*) {
  if (get<int>(resource, 0) != 0) complain("the resource is not an array");
  if (get<int>(sampling, 12) != 0 || get<unsigned>(sampling, 16) != 1)
    complain("the texels are not plain integers");
  *texture = get<const void*>(resource, 8);
  return take(__func__, "texture", *texture);
}

int cuTexObjectDestroy(const void* texture) { return give_back("texture", texture); }

int cuMemHostAlloc(void** host, std::size_t bytes, unsigned) {
  if (has_fault(__func__)) return kNotSupported;
  *host = std::malloc(bytes);
  return take("malloc", "pinned memory", *host);
}

int cuMemFreeHost(void* host) {
  give_back("pinned memory", host);
  std::free(host);
  return 0;
}

int cuMemHostRegister_v2(void* host, std::size_t, unsigned) {
  return take(__func__, "registered memory", host);
}
int cuMemHostUnregister(void* host) { return give_back("registered memory", host); }
int cuMemHostGetDevicePointer_v2(void** device, void* host, unsigned) { return *device = host, 0; }

int cuImportExternalMemory(External** memory, const void* handle) {
  if (has_fault(__func__)) return kNotSupported;
  const int descriptor = get<int>(handle, 8);
  const auto bytes = get<std::size_t>(handle, 24);
  void* address = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
  if (address == MAP_FAILED) return kNotSupported;
  close(descriptor);
  *memory = new External{address, bytes};
  return take("mmap", "external memory", address);
}

int cuExternalMemoryGetMappedBuffer(void** device, const External* memory, const void*) {
  *device = memory->address;
  return take(__func__, "mapped buffer", *device, "external memory");
}

int cuMemFree_v2(void* device) { return give_back("mapped buffer", device); }

int cuDestroyExternalMemory(const External* memory) {
  give_back("external memory", memory->address);
  munmap(memory->address, memory->bytes);
  delete memory;
  return 0;
}

}  // extern "C"

}  // namespace stand_in
