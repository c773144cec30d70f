#include "hal/backends/opencl/memory.h"

#include <fmt/core.h>

#include <algorithm>

#include "saccade/error.h"

namespace saccade::hal::opencl {
namespace {

constexpr std::int64_t kGuardBytes = 256;
constexpr std::uint32_t kPoison = 0xFFFFFFFF;  // A NaN in FP32 and in FP16.

/// Kernels count elements in an `int`, which is quicker than a `long` on every GPU.
void check_indices(const Program& program, const std::vector<lower::Block>& blocks, int batch) {
  for (const Operation& operation : program.operations)
    for (const Views& views : {inputs_of(operation), outputs_of(operation)})
      for (const View* view : views)
        if (std::max(blocks[view->buffer].bytes / size_of(view->type), element_count(*view) * batch) >
            kMaxInt)
          throw InputError(
              fmt::format("layer '{}' cannot run: with a batch of {} it has a tensor of over 2^31 "
                          "numbers, which is the opencl backend's limit",
                          operation.name, batch));
}

}  // namespace

DeviceMemory::DeviceMemory(const Program& program, const Planning& planning, bool guards, cl::Queue queue)
    : buffers_(planning.buffers), batch_(planning.batch), constants_(buffers_.size()) {
  std::vector<lower::Block> blocks = lower::buffer_blocks(program, batch_);
  check_indices(program, blocks, batch_);
  // Only `Detect` adds buffers, and it comes last.
  const int last = static_cast<int>(program.operations.size()) - 1;
  for (std::size_t i = blocks.size(); i < buffers_.size(); ++i) {
    blocks.push_back({lower::sample_stride(buffers_[i]) * batch_, last, last});
    if (blocks.back().bytes / 4 > kMaxInt)
      throw InputError(
          fmt::format("with a batch of {} its head has too many scores for the opencl backend", batch_));
  }
  arena_ = lower::plan_arena(blocks, guards ? kGuardBytes : 0);

  const std::int64_t bytes = std::max(arena_.bytes, lower::kArenaAlignment);
  const std::uint32_t pattern = guards ? kPoison : 0;
  memory_ = planning.context.allocate(bytes);
  // Drivers allocate on first use, so this is also where too little memory shows.
  check(
      api().EnqueueFillBuffer(queue, memory_.get(), &pattern, sizeof pattern, 0, bytes, 0, nullptr, nullptr),
      "allocate the tensors");
  check(api().Finish(queue), "allocate the tensors");
  for (std::size_t i = 0; i < buffers_.size(); ++i) {
    if (!buffers_[i].constant) continue;
    constants_[i] = planning.context.allocate(buffers_[i].bytes, buffers_[i].constant->data());
    constant_bytes_ += buffers_[i].bytes;
  }
}

DeviceMemory::Place DeviceMemory::place(int buffer) const {
  return constants_[buffer] ? Place{constants_[buffer].get(), 0}
                            : Place{memory_.get(), arena_.offsets[buffer]};
}

DeviceMemory::Place DeviceMemory::external(int buffer, int sample) const {
  if (buffer < 0 || buffer >= static_cast<int>(buffers_.size()) || !buffers_[buffer].external || sample < 0 ||
      sample >= batch_)
    throw Error(fmt::format("there is no sample {} of an external buffer {}", sample, buffer));
  const Place first = place(buffer);
  return {first.memory, first.offset + sample * lower::sample_stride(buffers_[buffer])};
}

void DeviceMemory::check_guards(cl::Queue queue) const {
  for (const lower::Arena::Gap& gap : arena_.guards) {
    std::vector<std::uint8_t> bytes(gap.bytes);
    check_work(api().EnqueueReadBuffer(queue, memory_.get(), 1, gap.offset, bytes.size(), bytes.data(), 0,
                                       nullptr, nullptr),
               "read a guard");
    if (std::any_of(bytes.begin(), bytes.end(), [](std::uint8_t byte) { return byte != (kPoison & 0xFF); }))
      throw Error("a kernel wrote outside its buffer");
  }
}

}  // namespace saccade::hal::opencl
