// Making decoders' and cameras' memory readable by the GPU where it lies. Each function throws Error, with
// the step that failed, where this machine cannot do it: the caller then falls back to a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "saccade/frame.h"

namespace saccade::hal::frames {

/// The CUcontext that the CUDA backend uses on that GPU, for a decoder to share. It is never released.
void* primary_context(int gpu);

/// The payload of a Jetson NVMM buffer: an NvBufSurface, or on JetPack 4 an opaque NvBuffer.
struct NvmmBuffer {
  void* descriptor = nullptr;
  std::size_t size = 0;
  /// On JetPack 4, whether the file descriptor taken from it must be given back, as OpenMAX's must.
  bool release_fd = false;
};

/// `frame` has the size, format and owner of `buffer`; the result has its planes too, as addresses or, where
/// it is block-linear, as textures. It also has the colour, where the buffer tells it.
Frame import_nvmm(const NvmmBuffer& buffer, Frame frame, int gpu);

/// Tells apart the surfaces that one buffer of a pool may describe in turn. An NvBuffer describes only one.
std::uint64_t surface_id(const NvmmBuffer& buffer);

/// `frame`, NV12 or I420, with a texture over the CUarray of each plane.
Frame import_arrays(void* const* arrays, Frame frame, int gpu);

/// Memory that a capture driver writes and a kernel reads. The Nano and the TX2 cannot have it: their GPUs do
/// not see into the CPU's cache, through which USB drivers write.
struct SharedMemory {
  void* host = nullptr;
  const void* device = nullptr;
  std::shared_ptr<const void> owner;
};

/// New pinned memory, aligned to a page.
SharedMemory allocate_pinned(std::size_t bytes, int gpu);
/// Pins a mapping, which must outlive the result.
SharedMemory register_host(void* host, std::size_t bytes, int gpu);
/// Maps a dmabuf. The caller keeps `descriptor`, and `host` is null.
SharedMemory import_dmabuf(int descriptor, std::size_t bytes, int gpu);

}  // namespace saccade::hal::frames
