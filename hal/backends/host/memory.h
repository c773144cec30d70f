// A program's memory on the host.
#pragma once

#include <cstdlib>
#include <memory>
#include <vector>

#include "hal/device/backend.h"
#include "hal/lower/arena.h"
#include "hal/program/bind.h"

namespace saccade::hal::host {

/// Samples run one after another, so that a layer finds its input in the cache. They share every buffer but
/// the external ones, and a batch costs no memory.
class HostMemory final : public Binder {
 public:
  /// A vector load may run so far past the end of any buffer or allocation.
  static constexpr std::size_t kSlack = 256;

  /// Throws Error, before allocating, when the machine has too little memory.
  HostMemory(const Program& program, const CompileOptions& options);

  void* address(int buffer) override;
  std::int64_t sample_bytes(int buffer) override { return sample_bytes_[buffer]; }
  const void* constant(const void* bytes, std::size_t size) override;

  /// Zeros, aligned to a cache line, that live as long as this.
  template <class T>
  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_bytes(count * sizeof(T)));
  }

  /// A buffer of zeros for one operation's own use. Returns its number.
  int add_buffer(std::int64_t bytes);

  /// Makes every thread's scratch memory at least so large. Operations share it.
  void reserve_scratch(std::size_t bytes);
  /// Call it once, after the last `reserve_scratch`.
  void allocate_scratch(int threads);
  void* scratch(int thread) const { return scratch_ + thread * scratch_bytes_; }

  /// One sample of an external buffer. Throws Error for any other.
  char* external(int buffer, int sample);
  std::int64_t bytes(int buffer) const { return buffers_[buffer].bytes; }

  bool guards_intact() const;
  MemoryUse use() const;

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  void* allocate_bytes(std::size_t size);

  std::vector<Buffer> buffers_;
  int batch_;
  lower::Arena arena_;
  std::vector<std::unique_ptr<void, Free>> allocations_;
  std::int64_t allocated_ = 0;
  char* base_ = nullptr;
  std::vector<void*> addresses_;
  std::vector<std::int64_t> sample_bytes_;
  char* scratch_ = nullptr;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace saccade::hal::host
