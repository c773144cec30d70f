// In place of the CUDA backend: it counts where frames lie, and runs the CPU on a blank one, since the
// stand-in driver's have only their first rows. It comes ahead of the libraries, so the linker takes these
// definitions.
#include "tests/nvdec/gpu.h"

#include "hal/backends/cuda/entry.h"
#include "runtime/image/image.h"

namespace saccade::hal::cuda {
namespace {

class CountingExecutable final : public Executable {
 public:
  explicit CountingExecutable(std::unique_ptr<Executable> inner) : inner_(std::move(inner)) {}

  void submit(const std::vector<Slot>& slots) override {
    for (const Slot& slot : slots) stand_in::frames_in_device_memory += slot.frame.memory == Memory::device;
    inner_->submit(std::vector<Slot>(slots.size(), to_frame(Image(8, 8))));
  }
  std::vector<SampleResult> collect() override { return inner_->collect(); }
  std::vector<SampleResult> run(int) override { return {}; }
  void write(int, int, const void*) override {}
  void read(int, int, void*) override {}
  std::vector<Step> steps() const override { return inner_->steps(); }
  std::vector<StepTiming> profile(const std::vector<Frame>&) override { return {}; }
  MemoryUse memory() const override { return {}; }

 private:
  const std::unique_ptr<Executable> inner_;
};

class CountingBackend final : public Backend {
 public:
  explicit CountingBackend(BackendChoice choice) : choice_(choice) {
    choice.kind = "cpu";
    choice.threads = 1;
    inner_ = hal::make_backend(choice);
  }

  const BackendChoice& choice() const override { return choice_; }
  bool supports(const Operation& operation) const override { return inner_->supports(operation); }
  Frame upload(const Frame& frame) override { return frame; }

 private:
  std::unique_ptr<Executable> build(const Program& program, const CompileOptions& options) override {
    return std::make_unique<CountingExecutable>(inner_->compile(program, options));
  }

  const BackendChoice choice_;
  std::unique_ptr<Backend> inner_;
};

}  // namespace

GpuProbe query_gpu(int index) {
  Gpu gpu;
  gpu.index = index;
  gpu.name = "Stand-in";
  gpu.sm = gpu.code_sm = 87;
  gpu.multiprocessors = 1;
  gpu.memory_bytes = std::int64_t{4} << 30;
  return {gpu};
}

std::unique_ptr<Backend> make_backend(const BackendChoice& choice) {
  return std::make_unique<CountingBackend>(choice);
}

Frame snapshot(const Slot&, int, int) { throw Error("the stand-in's frames have no pictures"); }

}  // namespace saccade::hal::cuda
