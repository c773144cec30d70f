#include "hal/backends/cuda/memory.h"

#include <algorithm>
#include <utility>

#include "hal/backends/cuda/launch.h"

namespace saccade::hal::cuda {
namespace {

constexpr char kPoison = '\xFF';  // a NaN in either floating-point type

}  // namespace

DeviceMemory::DeviceMemory(std::vector<Buffer> buffers, lower::Arena arena, int lanes,
                           std::int64_t constant_bytes, cudaStream_t stream)
    : buffers_(std::move(buffers)),
      arena_(std::move(arena)),
      lanes_(lanes),
      lane_bytes_(ceil_div(arena_.bytes, lower::kArenaAlignment) * lower::kArenaAlignment),
      stream_(stream),
      base_(allocate_device(arena_bytes())),
      constants_(buffers_.size()) {
  check(cudaMemsetAsync(base_.get(), arena_.guards.empty() ? 0 : kPoison, arena_bytes(), stream_),
        "clearing the arena");
  grow_pool(constant_bytes);
}

void DeviceMemory::grow_pool(std::int64_t bytes) {
  pool_.push_back(allocate_device(bytes));
  pool_bytes_ += slab_bytes_ = bytes;
  slab_used_ = slab_told_ = 0;
}

void* DeviceMemory::address(int buffer) {
  const auto& bytes = buffers_[buffer].constant;
  if (!bytes) return base_.get() + lane_ * lane_bytes_ + arena_.offsets[buffer];
  if (constants_[buffer] == nullptr) constants_[buffer] = constant(bytes->data(), bytes->size());
  return const_cast<void*>(constants_[buffer]);
}

const void* DeviceMemory::constant(const void* bytes, std::size_t size) {
  const std::int64_t room =
      ceil_div(static_cast<std::int64_t>(size), lower::kArenaAlignment) * lower::kArenaAlignment;
  if (slab_used_ + room > slab_bytes_) grow_pool(std::max<std::int64_t>(room, 1 << 18));
  char* place = pool_.back().get() + slab_used_;
  slab_used_ += room;
  // From ordinary memory, this returns only once it has taken its own copy.
  check(cudaMemcpyAsync(place, bytes, size, cudaMemcpyHostToDevice, stream_), "uploading weights");
  return place;
}

Span DeviceMemory::newly_placed() {
  const std::int64_t first = std::exchange(slab_told_, slab_used_);
  return {pool_.back().get() + first, static_cast<unsigned>(slab_used_ - first)};
}

Pixels DeviceMemory::pixels(const View& image) {
  const int size = size_of(image.type);
  return {static_cast<char*>(address(image.buffer)) + image.offset * size,
          static_cast<int>(image.strides[3] * size)};
}

bool DeviceMemory::guards_intact() const {
  for (int lane = 0; lane < lanes_; ++lane)
    for (const lower::Arena::Gap& gap : arena_.guards) {
      std::vector<char> bytes(gap.bytes);
      copy_now(bytes.data(), base_.get() + lane * lane_bytes_ + gap.offset, bytes.size(), stream_);
      if (std::count(bytes.begin(), bytes.end(), kPoison) != gap.bytes) return false;
    }
  return true;
}

}  // namespace saccade::hal::cuda
