#include "hal/lower/arena.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "saccade/error.h"

namespace saccade::hal::lower {
namespace {

/// Far more than any machine has, and little enough that sums of blocks cannot overflow.
constexpr std::int64_t kMaxBlockBytes = std::int64_t{1} << 46;

std::int64_t round_up(std::int64_t value, std::int64_t step) { return (value + step - 1) / step * step; }

Arena plan_guarded(const std::vector<Block>& blocks, std::int64_t guard_bytes) {
  Arena arena;
  const auto add_guard = [&] {
    const std::int64_t end = round_up(arena.bytes + guard_bytes, kArenaAlignment);
    arena.guards.push_back({arena.bytes, end - arena.bytes});
    arena.bytes = end;
  };
  add_guard();
  for (const Block& block : blocks) {
    arena.offsets.push_back(arena.bytes);
    arena.bytes += block.bytes;
    if (block.bytes > 0) add_guard();
  }
  return arena;
}

}  // namespace

Arena plan_arena(const std::vector<Block>& blocks, std::int64_t guard_bytes) {
  if (guard_bytes > 0) return plan_guarded(blocks, guard_bytes);
  std::vector<std::size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](auto a, auto b) { return blocks[a].bytes > blocks[b].bytes; });

  Arena arena;
  arena.offsets.resize(blocks.size());
  std::vector<std::size_t> placed;  // By offset.
  for (const std::size_t index : order) {
    const Block& block = blocks[index];
    if (block.bytes == 0) break;
    const std::int64_t size = round_up(block.bytes, kArenaAlignment);
    std::int64_t end = 0, best = -1, best_hole = std::numeric_limits<std::int64_t>::max();
    for (const std::size_t other : placed) {
      if (blocks[other].last < block.first || blocks[other].first > block.last) continue;
      const std::int64_t hole = arena.offsets[other] - end;
      if (hole >= size && hole < best_hole) {
        best = end;
        best_hole = hole;
      }
      end = std::max(end, arena.offsets[other] + round_up(blocks[other].bytes, kArenaAlignment));
    }
    const std::int64_t offset = best >= 0 ? best : end;
    arena.offsets[index] = offset;
    arena.bytes = std::max(arena.bytes, offset + size);
    placed.insert(
        std::find_if(placed.begin(), placed.end(), [&](auto other) { return arena.offsets[other] > offset; }),
        index);
  }
  return arena;
}

std::int64_t sample_stride(const Buffer& buffer) {
  return buffer.constant ? 0 : round_up(buffer.bytes, kChannelAlignment);
}

std::vector<Block> buffer_blocks(const Program& program, int batch) {
  const int steps = static_cast<int>(program.operations.size());
  std::vector<Block> blocks(program.buffers.size(), Block{0, steps, -1});
  for (int step = 0; step < steps; ++step) {
    const Operation& operation = program.operations[step];
    for (const auto& views : {inputs_of(operation), outputs_of(operation)}) {
      for (const View* view : views) {
        blocks[view->buffer].first = std::min(blocks[view->buffer].first, step);
        blocks[view->buffer].last = step;
      }
    }
  }
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const Buffer& buffer = program.buffers[i];
    if (buffer.external) blocks[i] = {0, 0, steps};
    if (blocks[i].last < 0) continue;
    if (sample_stride(buffer) > kMaxBlockBytes / batch)
      throw Error("a batch of " + std::to_string(batch) + " tensors of " + std::to_string(buffer.bytes) +
                  " bytes is too large for any machine");
    blocks[i].bytes = sample_stride(buffer) * batch;
  }
  return blocks;
}

}  // namespace saccade::hal::lower
