// What makes the program believe that it is on a Jetson. In place of the CUDA backend, the CPU reads each
// surface where it lies, as late as a GPU might, and complains of one that was freed or written over by then.
#include <unistd.h>

#include <deque>
#include <thread>

#include "hal/backends/cuda/entry.h"
#include "tests/jetson/libraries/stand_ins.h"

/// The linker sends the program's calls of `access` here. It is in a container, with no
/// /etc/nv_tegra_release.
extern "C" int __real_access(const char* path, int mode);
extern "C" int __wrap_access(const char* path, int mode) {
  return std::strcmp(path, "/dev/nvmap") == 0 ? 0 : __real_access(path, mode);
}

namespace saccade::hal::cuda {
namespace {

using stand_in::Surface;

/// Null for a frame in ordinary memory.
Surface* surface_of(const Frame& frame) {
  const Plane& luma = frame.planes[0];
  return Surface::at(frame.memory == Memory::texture ? reinterpret_cast<const void*>(luma.texture)
                                                     : luma.data);
}

Slot on_host(Slot slot) {
  Frame& frame = slot.frame;
  if (Surface* surface = surface_of(frame)) {
    if (surface->freed) stand_in::complain("the GPU read a surface that had been freed");
    if (frame.memory == Memory::texture) {
      if (!stand_in::is_held("texture", surface->luma()))
        stand_in::complain("the GPU read a texture that was gone");
      frame.planes[0] = {surface->luma(), surface->luma_pitch};
      frame.planes[1] = {surface->chroma() + (stand_in::has_fault("textures swap U and V") ? 1 : 0),
                         surface->chroma_pitch};
    }
  }
  frame.memory = Memory::host;
  return slot;
}

/// Its size, and the colours of two rows of four points.
void note_picture(const Slot& slot) {
  const Frame points = hal::snapshot(slot, 4, 2);
  std::string line = "picture " + std::to_string(slot.frame.width) + " " + std::to_string(slot.frame.height);
  for (int i = 0; i < 3 * 4 * 2; ++i)
    line += " " + std::to_string(static_cast<const std::uint8_t*>(points.planes[0].data)[i]);
  stand_in::note(line);
}

class LateExecutable final : public Executable {
 public:
  explicit LateExecutable(std::unique_ptr<Executable> inner) : inner_(std::move(inner)) {}

  void submit(const std::vector<Slot>& slots) override {
    Batch& batch = batches_.emplace_back(Batch{slots});
    for (const Slot& slot : slots) batch.writes.push_back(writes_to(slot));
  }

  std::vector<SampleResult> collect() override {
    if (stand_in::has_fault("GPU is slow")) std::this_thread::sleep_for(std::chrono::milliseconds(400));
    if (stand_in::has_fault("GPU waits")) stand_in::note("waiting");
    while (stand_in::has_fault("GPU waits")) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    Batch batch = std::move(batches_.front());
    batches_.pop_front();
    for (std::size_t i = 0; i < batch.slots.size(); ++i) {
      if (writes_to(batch.slots[i]) != batch.writes[i])
        stand_in::complain("a surface was written while the GPU had it");
      batch.slots[i] = on_host(batch.slots[i]);
      note_picture(batch.slots[i]);
    }
    inner_->submit(batch.slots);
    return inner_->collect();
  }

  std::vector<SampleResult> run(int samples) override { return inner_->run(samples); }
  void write(int buffer, int sample, const void* bytes) override { inner_->write(buffer, sample, bytes); }
  void read(int buffer, int sample, void* bytes) override { inner_->read(buffer, sample, bytes); }
  std::vector<Step> steps() const override { return inner_->steps(); }
  std::vector<StepTiming> profile(const std::vector<Frame>& frames) override {
    return inner_->profile(frames);
  }
  MemoryUse memory() const override { return inner_->memory(); }

 private:
  struct Batch {
    std::vector<Slot> slots;
    std::vector<int> writes;
  };

  static int writes_to(const Slot& slot) {
    const Surface* surface = surface_of(slot.frame);
    return surface != nullptr ? surface->writes.load() : 0;
  }

  const std::unique_ptr<Executable> inner_;
  std::deque<Batch> batches_;
};

class StandInBackend final : public Backend {
 public:
  explicit StandInBackend(const BackendChoice& choice) : choice_(choice) {
    choice_.fp16 = false;  // The CPU has none.
    BackendChoice on_cpu = choice_;
    on_cpu.kind = "cpu";
    on_cpu.threads = 1;
    inner_ = hal::make_backend(on_cpu);
  }

  const BackendChoice& choice() const override { return choice_; }
  bool supports(const Operation& operation) const override { return inner_->supports(operation); }
  Frame upload(const Frame& frame) override { return inner_->upload(frame); }

 private:
  std::unique_ptr<Executable> build(const Program& program, const CompileOptions& options) override {
    return std::make_unique<LateExecutable>(inner_->compile(program, options));
  }

  BackendChoice choice_;
  std::unique_ptr<Backend> inner_;
};

}  // namespace

GpuProbe query_gpu(int index) {
  stand_in::use_up_static_tls();
  Gpu gpu;
  gpu.index = index;
  gpu.name = "Stand-in";
  gpu.sm = gpu.code_sm = stand_in::board().sm;
  gpu.multiprocessors = 1;
  gpu.memory_bytes = std::int64_t{4} << 30;
  gpu.integrated = true;
  return {gpu};
}

std::unique_ptr<Backend> make_backend(const BackendChoice& choice) {
  return std::make_unique<StandInBackend>(choice);
}

Frame snapshot(const Slot& slot, int width, int height) {
  return hal::snapshot(on_host(slot), width, height);
}

}  // namespace saccade::hal::cuda
