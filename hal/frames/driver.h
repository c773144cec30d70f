// The few calls of the CUDA driver that importing frames takes. They are declared here and loaded at run
// time, so this builds without the toolkit and can be tested against a stand-in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/shared_library.h"

namespace saccade::hal::frames {

/// CUeglFrame.
struct EglFrame {
  enum Type : int { arrays, pitched };

  void* planes[3];
  unsigned width, height, depth, pitch, plane_count, channels;
  Type type;
  int colour_format, element_format;
};

/// CUDA_RESOURCE_DESC, for an array.
struct ResourceDescription {
  int type = 0;
  void* array = nullptr;
  int rest[32] = {};
};

/// CUDA_TEXTURE_DESC: clamped, point-sampled, and read as integers.
struct TextureDescription {
  int address_modes[3] = {1, 1, 1};
  int filter = 0;
  unsigned flags = 1;
  int rest[21] = {};
};

/// CUDA_EXTERNAL_MEMORY_HANDLE_DESC, for a file descriptor.
struct ExternalMemoryDescription {
  int type = 1;
  alignas(8) int descriptor = -1;
  int unused[3] = {};
  std::uint64_t size = 0;
  unsigned rest[17] = {};
};

/// CUDA_EXTERNAL_MEMORY_BUFFER_DESC.
struct ExternalBufferDescription {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  unsigned rest[17] = {};
};

static_assert(sizeof(void*) != 8 ||
              (sizeof(EglFrame) == 64 && sizeof(ResourceDescription) == 144 &&
               sizeof(TextureDescription) == 104 && sizeof(ExternalMemoryDescription) == 104 &&
               sizeof(ExternalBufferDescription) == 88));

/// Throws Error where there is no driver.
const Library& driver();

/// Throws Error, naming the call, unless `status` is 0.
void check(int status, const char* call);

/// Calls the driver's function `name`. The arguments must have exactly its parameters' sizes.
template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  check(driver().need<int(Arguments...)>(name)(arguments...), name);
}

/// Makes a GPU's primary context current on this thread, for a scope.
class ContextScope {
 public:
  explicit ContextScope(int gpu);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();
};

/// Owns the steps of an import, and undoes them in reverse on whichever thread lets go last.
class Lease {
 public:
  /// `source` outlives every step.
  Lease(int gpu, std::shared_ptr<const void> source) : gpu_(gpu), source_(std::move(source)) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  /// `undo` runs with the context current. If it throws, the other steps are still undone.
  void on_release(std::function<void()> undo) { undo_.push_back(std::move(undo)); }

 private:
  int gpu_;
  std::shared_ptr<const void> source_;
  std::vector<std::function<void()>> undo_;
};

}  // namespace saccade::hal::frames
