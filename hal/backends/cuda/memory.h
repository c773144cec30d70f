// An executable's GPU memory: for each lane an arena that holds every tensor, and one pool for weights and
// other constants.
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
  DeviceMemory(std::vector<Buffer> buffers, lower::Arena arena, int lanes, std::int64_t constant_bytes,
               cudaStream_t stream);

  /// Each lane has an arena of its own. This says whose addresses are given from now on.
  void select_lane(int lane) { lane_ = lane; }

  void* address(int buffer) override;
  std::int64_t sample_bytes(int buffer) override { return lower::sample_stride(buffers_[buffer]); }
  const void* constant(const void* bytes, std::size_t size) override;

  /// For weights, which the lanes share: places what `make` returns, unless `placed` says where it is
  /// already.
  template <class Make>
  const char* place_once(const char*& placed, const Make& make) {
    if (placed == nullptr) placed = reinterpret_cast<const char*>(place(make()));
    return placed;
  }

  /// The constants that have been placed since the last call, as far back as they lie together.
  Span newly_placed();

  /// For an image that `is_dense_image`.
  Pixels pixels(const View& image);

  const Buffer& buffer(int index) const { return buffers_.at(index); }
  std::int64_t arena_bytes() const { return lanes_ * lane_bytes_; }
  std::int64_t constant_bytes() const { return pool_bytes_; }
  bool guards_intact() const;

 private:
  void grow_pool(std::int64_t bytes);

  std::vector<Buffer> buffers_;
  lower::Arena arena_;
  int lanes_, lane_ = 0;
  std::int64_t lane_bytes_;
  cudaStream_t stream_;
  DeviceBytes base_;
  std::vector<const void*> constants_;
  std::vector<DeviceBytes> pool_;
  std::int64_t pool_bytes_ = 0, slab_bytes_ = 0, slab_used_ = 0, slab_told_ = 0;
};

}  // namespace saccade::hal::cuda
