// A program's memory on the device: one arena, and a buffer for each constant.
#pragma once

#include <cstdint>
#include <vector>

#include "hal/backends/opencl/task.h"
#include "hal/lower/arena.h"

namespace saccade::hal::opencl {

class DeviceMemory {
 public:
  struct Place {
    cl::Memory memory;
    std::int64_t offset;
  };

  /// Throws Error where the device has too little.
  DeviceMemory(const Program& program, const Planning& planning, bool guards, cl::Queue queue);

  /// Of a buffer's first sample.
  Place place(int buffer) const;
  /// Of one sample of an external buffer. Throws Error for any other.
  Place external(int buffer, int sample) const;
  const Buffer& buffer(int index) const { return buffers_[index]; }

  /// It waits for the queue. Throws Error if a kernel wrote outside its buffers.
  void check_guards(cl::Queue queue) const;
  MemoryUse use() const { return {arena_.bytes, constant_bytes_}; }

 private:
  std::vector<Buffer> buffers_;
  int batch_;
  lower::Arena arena_;
  Owned<cl::Memory> memory_;
  std::vector<Owned<cl::Memory>> constants_;  ///< For each buffer; null for those in the arena.
  std::int64_t constant_bytes_ = 0;
};

}  // namespace saccade::hal::opencl
