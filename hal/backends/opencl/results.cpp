#include "hal/backends/opencl/results.h"

#include <cstring>
#include <deque>

#include "hal/lower/extras.h"

namespace saccade::hal::opencl {
namespace {

/// Binds kernels to one sample of the copies. The buffers that were not copied are not read.
class CopyBinder final : public Binder {
 public:
  CopyBinder(const std::map<int, Results::Copied>& copies, int sample) : copies_(copies), sample_(sample) {}

  void* address(int buffer) override {
    const auto found = copies_.find(buffer);
    const Results::Copied& copy = (found != copies_.end() ? found : copies_.begin())->second;
    return const_cast<char*>(copy.bytes.data()) + sample_ * copy.sample_bytes;
  }
  std::int64_t sample_bytes(int /*buffer*/) override { return 0; }
  const void* constant(const void* bytes, std::size_t size) override {
    const auto* first = static_cast<const char*>(bytes);
    return constants_.emplace_back(first, first + size).data();
  }

 private:
  const std::map<int, Results::Copied>& copies_;
  int sample_;
  std::deque<std::vector<char>> constants_;
};

}  // namespace

void Results::fetch(const Detect& detect, int lists, int samples, const DeviceMemory& memory,
                    cl::Queue queue) {
  lists_ = lists;
  copies_[lists];
  for (const HeadLevel& level : detect.levels)
    if (level.extras) copies_[level.extras->numbers.buffer];
  if (detect.prototypes) copies_[detect.prototypes->numbers.buffer];
  for (auto& [buffer, copy] : copies_) {
    const DeviceMemory::Place from = memory.place(buffer);
    copy.sample_bytes = lower::sample_stride(memory.buffer(buffer));
    copy.bytes.resize(copy.sample_bytes * (samples - 1) + memory.buffer(buffer).bytes);
    check_work(api().EnqueueReadBuffer(queue, from.memory, 0, from.offset, copy.bytes.size(),
                                       copy.bytes.data(), 0, nullptr, nullptr),
               "read the boxes");
  }
}

SampleResult Results::read(const Detect& detect, int sample) const {
  CopyBinder binder(copies_, sample);
  const auto* header = static_cast<const ResultHeader*>(binder.address(lists_));
  const auto* boxes = reinterpret_cast<const Box*>(header + 1);
  if (!detect.has_extras())
    return {{boxes, boxes + header->boxes}, header->candidates, header->overflowed != 0};

  lower::ExtrasPlan plan(detect);
  plan.bind(detect, binder);
  std::vector<char> scratch(plan.scratch_bytes()), output(plan.output_bytes());
  std::memcpy(scratch.data(), header, sizeof(ResultHeader) + header->boxes * sizeof(Box));
  for (const auto& bound : plan.kernels({scratch.data(), 0}, {output.data(), 0}, {header->boxes, true})) {
    const auto run = [&](const auto& kernel) {
      for (std::int64_t i = 0; i < bound.count; ++i) kernel(0, i);
    };
    std::visit(run, bound.kernel);
  }
  return plan.read(output.data());
}

}  // namespace saccade::hal::opencl
