#include "tests/cuda/board_memory.h"

#include <cuda_runtime_api.h>
#include <fmt/core.h>

namespace saccade::test {

BoardMemory board_memory;

std::string BoardMemory::meminfo() const {
  return fmt::format("MemTotal: {} kB\nMemFree: {} kB\nMemAvailable: {} kB\nCached: {} kB\n", total_kb,
                     free_kb, free_kb + cached_kb, cached_kb);
}

extern "C" cudaError_t __wrap_cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = board_memory.free_kb * 1024;
  *total = board_memory.total_kb * 1024;
  return cudaSuccess;
}

}  // namespace saccade::test
