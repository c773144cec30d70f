#include "hal/backends/cuda/handles.h"

#include <fmt/core.h>

#include <algorithm>

#include "saccade/error.h"

namespace saccade::hal::cuda {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  const std::string message = fmt::format("CUDA failed while {}: {}", doing, cudaGetErrorString(status));
  if (status == cudaErrorMemoryAllocation) throw Error(message);
  throw DeviceError(message);
}

DeviceBytes allocate_device(std::int64_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, std::max<std::int64_t>(bytes, 1)), "allocating GPU memory");
  return DeviceBytes(static_cast<char*>(memory));
}

PinnedBytes allocate_pinned(std::int64_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, std::max<std::int64_t>(bytes, 1), cudaHostAllocMapped),
        "allocating pinned memory");
  return PinnedBytes(static_cast<char*>(memory));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return Event(event);
}

void use_gpu(int index) { check(cudaSetDevice(index), "selecting the GPU"); }

void copy_now(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copying");
  check(cudaStreamSynchronize(stream), "copying");
}

}  // namespace saccade::hal::cuda
