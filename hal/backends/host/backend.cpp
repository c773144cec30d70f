#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>

#include "hal/backends/host/launch.h"
#include "hal/frames/layout.h"
#include "hal/lower/steps.h"
#include "saccade/error.h"

namespace saccade::hal::host {
namespace {

void check_host_slot(const Slot& slot) {
  frames::check_slot(slot);
  if (slot.frame.memory != Memory::host)
    throw InputError("a frame is in GPU memory, but the backend is not on a GPU");
}

/// A multiplicative hash, with the top bit set so that only a seed of 0 gives 0.
unsigned shuffle_for(int operation, unsigned seed) {
  constexpr unsigned kGoldenRatio = 2654435761U;
  if (seed == 0) return 0;
  return ((seed + operation) * kGoldenRatio >> 8) | (1U << 31);
}

/// A batch is computed when it is collected. The processor has nothing to overlap it with, and so the results
/// of one batch never wait for the next.
class HostExecutable final : public Executable {
 public:
  HostExecutable(const Lowered& lowered, const CompileOptions& options, std::shared_ptr<ThreadPool> pool)
      : pool_(std::move(pool)), memory_(lowered.program, options), batch_(options.batch) {
    for (const Operation& operation : lowered.program.operations) {
      const int index = static_cast<int>(launches_.size());
      const Lowered::Stage& stage = lowered.stages[index];
      const Context context{memory_, *pool_, shuffle_for(index, options.shuffle)};
      const Launch& launch = launches_.emplace_back(stage.planner(operation, context));
      Step& step = steps_.emplace_back(lower::describe_step(lowered.program, {index}));
      step.operations = {stage.origin};
      step.kernel += "_" + launch.variant;
      if (step.multiplies > 0) step.instruction = launch.instruction;
      takes_frames_ = takes_frames_ || std::holds_alternative<Preprocess>(operation.op);
    }
    memory_.allocate_scratch(pool_->threads());
  }

  void submit(const std::vector<Slot>& slots) override {
    if (!takes_frames_) throw Error("this network takes tensors, not frames");
    if (submitted_.size() == kMaxInFlight) throw Error("collect a batch before submitting another");
    check_count(slots.size());
    std::for_each(slots.begin(), slots.end(), check_host_slot);
    submitted_.push_back(slots);
  }

  std::vector<SampleResult> collect() override {
    if (submitted_.empty()) throw Error("no batch has been submitted");
    const std::vector<Slot> slots = std::move(submitted_.front());
    submitted_.pop_front();
    return run_samples(static_cast<int>(slots.size()), slots.data());
  }

  std::vector<SampleResult> run(int samples) override {
    if (takes_frames_) throw Error("this network takes frames, not tensors");
    check_count(samples);
    return run_samples(samples, nullptr);
  }

  void write(int buffer, int sample, const void* bytes) override {
    char* to = memory_.external(buffer, sample);
    std::copy_n(static_cast<const char*>(bytes), memory_.bytes(buffer), to);
  }

  void read(int buffer, int sample, void* bytes) override {
    const char* from = memory_.external(buffer, sample);
    std::copy_n(from, memory_.bytes(buffer), static_cast<char*>(bytes));
  }

  std::vector<Step> steps() const override { return steps_; }

  /// Steps are timed in their order, since each needs the one before. The least of a few passes is kept.
  std::vector<StepTiming> profile(const std::vector<Frame>& frames) override {
    constexpr int kPasses = 5;
    if (takes_frames_ && frames.empty()) throw Error("this network needs frames to be timed on");
    const std::vector<Slot> slots(frames.begin(), frames.end());
    std::for_each(slots.begin(), slots.end(), check_host_slot);
    std::vector<StepTiming> best = time_pass(slots);
    for (int pass = 1; pass < kPasses; ++pass) {
      const std::vector<StepTiming> timings = time_pass(slots);
      for (std::size_t i = 0; i < best.size(); ++i) best[i].ms = std::min(best[i].ms, timings[i].ms);
    }
    return best;
  }

  MemoryUse memory() const override { return memory_.use(); }

 private:
  void check_count(std::size_t samples) const {
    if (samples < 1 || samples > static_cast<std::size_t>(batch_))
      throw Error(fmt::format("a batch must hold from 1 to {} samples, not {}", batch_, samples));
  }

  std::vector<SampleResult> run_samples(int count, const Slot* slots) {
    std::vector<SampleResult> results;
    for (int index = 0; index < count; ++index) {
      Sample sample{index, slots != nullptr ? slots + index : nullptr, {}};
      for (std::size_t i = 0; i < launches_.size(); ++i) {
        launches_[i].run(sample);
        if (!memory_.guards_intact()) throw Error(steps_[i].kernel + " wrote outside its buffer");
      }
      results.push_back(std::move(sample.result));
    }
    return results;
  }

  std::vector<StepTiming> time_pass(const std::vector<Slot>& slots) {
    using Clock = std::chrono::steady_clock;
    std::vector<StepTiming> timings(launches_.size());
    for (int index = 0; index < batch_; ++index) {
      Sample sample{index, slots.empty() ? nullptr : &slots[index % slots.size()], {}};
      for (std::size_t i = 0; i < launches_.size(); ++i) {
        const Clock::time_point start = Clock::now();
        launches_[i].run(sample);
        timings[i].ms += std::chrono::duration<double, std::milli>(Clock::now() - start).count();
      }
    }
    return timings;
  }

  std::shared_ptr<ThreadPool> pool_;
  HostMemory memory_;
  int batch_;
  bool takes_frames_ = false;
  std::vector<Launch> launches_;
  std::vector<Step> steps_;
  std::deque<std::vector<Slot>> submitted_;
};

class HostBackend final : public Backend {
 public:
  HostBackend(const BackendChoice& choice, Lowering lowering)
      : choice_(choice),
        lowering_(std::move(lowering)),
        pool_(std::make_shared<ThreadPool>(choice.threads)) {}

  const BackendChoice& choice() const override { return choice_; }

  /// Where there is no faster kernel, there is the portable one.
  bool supports(const Operation& /*operation*/) const override { return true; }

  std::unique_ptr<Executable> build(const Program& program, const CompileOptions& options) override {
    return std::make_unique<HostExecutable>(lowering_(program), options, pool_);
  }

  Frame upload(const Frame& frame) override {
    check_host_slot(frame);
    const auto bytes = std::make_shared<std::vector<char>>(frames::packed_size(frame));
    Frame copy = frames::pack_frame(frame, bytes->data(), bytes->data());
    copy.owner = bytes;
    return copy;
  }

 private:
  BackendChoice choice_;
  Lowering lowering_;
  std::shared_ptr<ThreadPool> pool_;
};

}  // namespace

Lowering one_by_one(Planner planner) {
  return [planner = std::move(planner)](const Program& program) {
    Lowered lowered{program};
    for (int i = 0; i < static_cast<int>(program.operations.size()); ++i)
      lowered.stages.push_back({i, planner});
    return lowered;
  };
}

std::unique_ptr<Backend> make_host_backend(const BackendChoice& choice, Lowering lowering) {
  return std::make_unique<HostBackend>(choice, std::move(lowering));
}

}  // namespace saccade::hal::host
