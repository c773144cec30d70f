// Where buffers lie in the one allocation that an executable makes. Pure functions.
#pragma once

#include <cstdint>
#include <vector>

#include "hal/program/program.h"

namespace saccade::hal::lower {

constexpr std::int64_t kArenaAlignment = 256;

/// Memory that is needed from step `first` to step `last`, both included. One of 0 bytes takes no room.
struct Block {
  std::int64_t bytes = 0;
  int first = 0, last = 0;
};

struct Arena {
  struct Gap {
    std::int64_t offset, bytes;
  };
  std::vector<std::int64_t> offsets;  ///< For each block; multiples of kArenaAlignment.
  std::int64_t bytes = 0;
  std::vector<Gap> guards;  ///< With guards: every byte that belongs to no block.
};

/// Places the largest block first, each in the tightest hole that is free for its lifetime. When
/// `guard_bytes` is not 0, no two blocks share memory, and at least so many bytes lie before and after each.
Arena plan_arena(const std::vector<Block>& blocks, std::int64_t guard_bytes = 0);

/// From one sample of a buffer to the next, so that the images of a batch are dense; 0 for a constant.
std::int64_t sample_stride(const Buffer& buffer);

/// A block for each buffer, counting steps in operations. Constants and unused buffers get 0 bytes, and
/// external ones live throughout. Throws Error if a size overflows.
std::vector<Block> buffer_blocks(const Program& program, int batch);

}  // namespace saccade::hal::lower
