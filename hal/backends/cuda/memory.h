// An executable's GPU memory: one arena for every tensor, and one pool for weights and other constants.
#pragma once

#include <vector>

#include "hal/backends/cuda/handles.h"
#include "hal/backends/cuda/kernels/common.h"
#include "hal/lower/arena.h"
#include "hal/program/bind.h"

namespace saccade::hal::cuda {

class DeviceMemory final : public Binder {
 public:
  /// `constant_bytes` is what the pool is expected to need. Uploads go on `stream`.
  DeviceMemory(std::vector<Buffer> buffers, lower::Arena arena, std::int64_t constant_bytes,
               cudaStream_t stream);

  void* address(int buffer) override;
  std::int64_t sample_bytes(int buffer) override { return lower::sample_stride(buffers_[buffer]); }
  const void* constant(const void* bytes, std::size_t size) override;

  /// For an image that `is_dense_image`.
  Pixels pixels(const View& image);

  const Buffer& buffer(int index) const { return buffers_.at(index); }
  std::int64_t arena_bytes() const { return arena_.bytes; }
  std::int64_t constant_bytes() const { return pool_bytes_; }
  bool guards_intact() const;

 private:
  void grow_pool(std::int64_t bytes);

  std::vector<Buffer> buffers_;
  lower::Arena arena_;
  cudaStream_t stream_;
  DeviceBytes base_;
  std::vector<const void*> constants_;
  std::vector<DeviceBytes> pool_;
  std::int64_t pool_bytes_ = 0, slab_bytes_ = 0, slab_used_ = 0;
};

}  // namespace saccade::hal::cuda
