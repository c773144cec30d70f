#include "hal/backends/host/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>

#include "saccade/error.h"

namespace saccade::hal::host {
namespace {

constexpr std::int64_t kGuardBytes = 256;
constexpr char kPoison = '\xff';  ///< A NaN, as FP32 and as FP16.
constexpr std::size_t kCacheLine = 64;

std::int64_t free_memory() {
  std::ifstream lines("/proc/meminfo");
  std::int64_t total = 0, kibibytes = 0;
  for (std::string key, unit; lines >> key >> kibibytes && std::getline(lines, unit);)
    if (key == "MemAvailable:" || key == "SwapFree:") total += kibibytes * 1024;
  return total > 0 ? total : std::numeric_limits<std::int64_t>::max();
}

lower::Arena plan_batch(const Program& program, int batch, bool guards) {
  std::vector<lower::Block> blocks = lower::buffer_blocks(program, batch);
  for (std::size_t i = 0; i < blocks.size(); ++i)
    if (!program.buffers[i].external) blocks[i].bytes /= batch;
  return lower::plan_arena(blocks, guards ? kGuardBytes : 0);
}

void check_room(const Program& program, const CompileOptions& options, std::int64_t needed) {
  constexpr std::int64_t kWorthAsking = 16 << 20;
  if (needed < kWorthAsking) return;
  const std::int64_t room = free_memory();
  if (needed <= room) return;
  int fits = 0;
  for (int step = 1 << 30; step > 0; step /= 2)
    if (step < options.batch - fits && plan_batch(program, fits + step, options.guards).bytes <= room)
      fits += step;
  throw Error(fmt::format("a batch of {} needs {} bytes of memory and {} are free; {}", options.batch, needed,
                          room,
                          fits > 0 ? fmt::format("the largest batch that fits is {}", fits)
                                   : "not even one image fits, so use a smaller size"));
}

}  // namespace

HostMemory::HostMemory(const Program& program, const CompileOptions& options)
    : buffers_(program.buffers), batch_(options.batch), arena_(plan_batch(program, batch_, options.guards)) {
  check_room(program, options, arena_.bytes);
  base_ = allocate<char>(arena_.bytes);
  if (options.guards) std::memset(base_, kPoison, arena_.bytes);
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    addresses_.push_back(buffers_[i].constant ? nullptr : base_ + arena_.offsets[i]);
    sample_bytes_.push_back(buffers_[i].external ? lower::sample_stride(buffers_[i]) : 0);
  }
}

void* HostMemory::address(int buffer) {
  if (auto& bytes = buffers_[buffer].constant) {
    addresses_[buffer] = const_cast<void*>(constant(bytes->data(), bytes->size()));
    bytes.reset();
  }
  return addresses_[buffer];
}

const void* HostMemory::constant(const void* bytes, std::size_t size) {
  char* copy = allocate<char>(size);
  std::copy_n(static_cast<const char*>(bytes), size, copy);
  return copy;
}

void* HostMemory::allocate_bytes(std::size_t size) {
  std::size_t room = size + kSlack + kCacheLine;
  void* memory = allocations_.emplace_back(std::calloc(room, 1)).get();
  if (memory == nullptr) throw Error(fmt::format("cannot allocate {} bytes of memory", size));
  allocated_ += static_cast<std::int64_t>(size);
  return std::align(kCacheLine, size, memory, room);
}

int HostMemory::add_buffer(std::int64_t bytes) {
  buffers_.push_back({bytes, nullptr, false});
  addresses_.push_back(allocate<char>(bytes));
  sample_bytes_.push_back(0);
  return static_cast<int>(buffers_.size()) - 1;
}

void HostMemory::reserve_scratch(std::size_t bytes) {
  scratch_bytes_ = std::max(scratch_bytes_, (bytes + kSlack) / kCacheLine * kCacheLine);
}

void HostMemory::allocate_scratch(int threads) { scratch_ = allocate<char>(threads * scratch_bytes_); }

char* HostMemory::external(int buffer, int sample) {
  if (buffer < 0 || buffer >= static_cast<int>(buffers_.size()) || !buffers_[buffer].external)
    throw Error(fmt::format("buffer {} is not an external one", buffer));
  if (sample < 0 || sample >= batch_)
    throw Error(fmt::format("a batch of {} has no sample {}", batch_, sample));
  return static_cast<char*>(address(buffer)) + sample * sample_bytes_[buffer];
}

bool HostMemory::guards_intact() const {
  return std::all_of(arena_.guards.begin(), arena_.guards.end(), [&](const lower::Arena::Gap& gap) {
    return std::count(base_ + gap.offset, base_ + gap.offset + gap.bytes, kPoison) == gap.bytes;
  });
}

MemoryUse HostMemory::use() const { return {arena_.bytes, allocated_ - arena_.bytes}; }

}  // namespace saccade::hal::host
