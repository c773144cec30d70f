// A stand-in for the memory that a Jetson's CPU and GPU share.
#pragma once

#include <cstdint>
#include <string>

namespace saccade::test {

struct BoardMemory {
  std::int64_t total_kb = 0, free_kb = 0, cached_kb = 0;

  /// The text of /proc/meminfo.
  std::string meminfo() const;
};

/// In this suite, cudaMemGetInfo answers from it as a Jetson's does: the page cache does not count as free.
extern BoardMemory board_memory;

}  // namespace saccade::test
