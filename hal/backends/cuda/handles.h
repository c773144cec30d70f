// Owners for CUDA's handles, and its errors as exceptions.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <type_traits>

namespace saccade::hal::cuda {

/// Throws Error when memory has run out, and DeviceError for any other failure.
void check(cudaError_t status, const char* doing);

template <auto Destroy>
struct Destroyer {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using DeviceBytes = Owned<char*, cudaFree>;
using PinnedBytes = Owned<char*, cudaFreeHost>;
using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;

DeviceBytes allocate_device(std::int64_t bytes);
/// Kernels can use the same address.
PinnedBytes allocate_pinned(std::int64_t bytes);
/// It never waits for the default stream, which decoders in the same context use.
Stream make_stream();
Event make_event(unsigned flags);

/// Makes a GPU the calling thread's current one.
void use_gpu(int index);

/// Copies in either direction, and waits.
void copy_now(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

}  // namespace saccade::hal::cuda
