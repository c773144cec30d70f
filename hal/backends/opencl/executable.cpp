#include "hal/backends/opencl/executable.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <optional>
#include <random>

#include "hal/backends/opencl/frames.h"
#include "hal/backends/opencl/launch.h"
#include "hal/backends/opencl/results.h"
#include "hal/frames/layout.h"
#include "hal/lower/steps.h"

namespace saccade::hal::opencl {
namespace {

/// One in-order queue does everything, so batches in flight share the arena and need no events between them.
class QueuedExecutable final : public Executable {
 public:
  QueuedExecutable(const Program& program, const CompileOptions& options, Context& context, int threads)
      : context_(context), batch_(options.batch), stage_(context), queue_(context.make_queue()) {
    Planning planning{context, batch_, program.buffers};
    std::mt19937 random(options.shuffle);
    std::vector<Task> tasks;
    for (int i = 0; i < static_cast<int>(program.operations.size()); ++i) {
      const Operation& operation = program.operations[i];
      if (const auto* preprocess = std::get_if<Preprocess>(&operation.op)) preprocess_ = *preprocess;
      if (const auto* detect = std::get_if<Detect>(&operation.op)) detect_ = *detect;
      planning.for_cpu = context.device().is_cpu && (options.shuffle == 0 || random() % 4 == 0);
      Step step = lower::describe_step(program, {i});
      for (Task& task : plan_tasks(operation, planning)) {
        if (!task.name.empty()) step.kernel = task.name;
        steps_.push_back(step);
        step.activation_bytes = step.weight_bytes = 0;
        tasks.push_back(std::move(task));
      }
    }
    results_ = planning.results;
    memory_ = std::make_unique<DeviceMemory>(program, planning, options.guards, queue_.get());
    launches_ = choose_launches(std::move(tasks), context, *memory_, options, threads);
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (!launches_[i].name().empty()) steps_[i].kernel += "_" + launches_[i].name();
      if (steps_[i].multiplies > 0) steps_[i].instruction = launches_[i].instruction();
    }
  }

  void submit(const std::vector<Slot>& slots) override {
    if (!preprocess_) throw Error("this network takes tensors, not frames");
    if (flights_.size() == kMaxInFlight) throw Error("collect a batch before submitting another");
    check_samples(slots.size());
    std::for_each(slots.begin(), slots.end(), check_readable);
    flights_.push_back(start(slots, static_cast<int>(slots.size())));
  }

  std::vector<SampleResult> collect() override {
    if (flights_.empty()) throw Error("no batch has been submitted");
    const Flight flight = std::move(flights_.front());
    flights_.pop_front();
    return finish(flight);
  }

  std::vector<SampleResult> run(int samples) override {
    if (preprocess_) throw Error("this network takes frames, not tensors");
    check_samples(samples);
    return finish(start({}, samples));
  }

  void write(int buffer, int sample, const void* bytes) override {
    const DeviceMemory::Place to = memory_->external(buffer, sample);
    if (const std::int64_t size = memory_->buffer(buffer).bytes; size > 0)
      check_work(
          api().EnqueueWriteBuffer(queue_.get(), to.memory, 1, to.offset, size, bytes, 0, nullptr, nullptr),
          "write a tensor");
  }

  void read(int buffer, int sample, void* bytes) override {
    const DeviceMemory::Place from = memory_->external(buffer, sample);
    if (const std::int64_t size = memory_->buffer(buffer).bytes; size > 0)
      check_work(api().EnqueueReadBuffer(queue_.get(), from.memory, 1, from.offset, size, bytes, 0, nullptr,
                                         nullptr),
                 "read a tensor");
  }

  std::vector<Step> steps() const override { return steps_; }

  /// Steps are timed in their order, since each needs the one before. The least of a few passes is kept.
  std::vector<StepTiming> profile(const std::vector<Frame>& frames) override {
    constexpr int kPasses = 5;
    if (preprocess_ && frames.empty()) throw Error("this network needs frames to be timed on");
    std::vector<Slot> slots;
    for (int i = 0; preprocess_ && i < batch_; ++i)
      check_readable(slots.emplace_back(frames[i % frames.size()]));
    check_work(api().Finish(queue_.get()), "run the network");
    const Owned<cl::Queue> timed = context_.make_queue(true);
    std::vector<StepTiming> best(launches_.size(), {std::numeric_limits<double>::max()});
    for (int pass = 0; pass < kPasses; ++pass) {
      std::vector<std::vector<Owned<cl::Event>>> events(launches_.size());
      for (std::size_t i = 0; i < launches_.size(); ++i) enqueue(i, timed.get(), slots, batch_, &events[i]);
      check_work(api().Finish(timed.get()), "time the network");
      for (std::size_t i = 0; i < best.size(); ++i)
        best[i].ms = std::min(best[i].ms, milliseconds(events[i]));
    }
    return best;
  }

  MemoryUse memory() const override {
    MemoryUse use = memory_->use();
    for (const Launch& launch : launches_) use.constants += launch.table_bytes();
    return use;
  }

 private:
  /// What the device reads and writes of the host's memory, until `done`.
  struct Flight {
    std::vector<Slot> slots;
    int samples;
    Results results;
    Owned<cl::Event> done;
  };

  void check_samples(std::size_t samples) const {
    if (samples < 1 || samples > static_cast<std::size_t>(batch_))
      throw Error(fmt::format("a batch must hold from 1 to {} samples, not {}", batch_, samples));
  }

  /// Pre-processing is launched for each slot, since each frame is a buffer of its own.
  void enqueue(std::size_t step, cl::Queue queue, const std::vector<Slot>& slots, int samples,
               std::vector<Owned<cl::Event>>* events) {
    Launch& launch = launches_[step];
    if (step > 0 || !preprocess_) return launch.enqueue(queue, samples, events);
    const std::vector<std::int64_t>& dims = preprocess_->output.dims;
    for (int i = 0; i < samples; ++i) {
      const Placement placement = frames::place(slots[i].region, static_cast<int>(dims[3]),
                                                static_cast<int>(dims[2]), preprocess_->fit);
      const FrameStage::Staged staged =
          stage_.stage(slots[i], i > 0 ? &slots[i - 1] : nullptr, placement, queue);
      launch.set_extra(0, staged.memory);
      launch.set_extra(1, staged.source);
      launch.set_extra(2, i);
      launch.enqueue(queue, 1, events);
    }
  }

  Flight start(const std::vector<Slot>& slots, int samples) {
    Flight flight{slots, samples};
    const cl::Queue queue = queue_.get();
    try {
      for (std::size_t i = 0; i < launches_.size(); ++i) enqueue(i, queue, slots, samples, nullptr);
      if (detect_) flight.results.fetch(*detect_, results_, samples, *memory_, queue);
      cl::Event done = nullptr;
      check_work(api().EnqueueMarkerWithWaitList(queue, 0, nullptr, &done), "start the network");
      flight.done.reset(done);
      check_work(api().Flush(queue), "start the network");
    } catch (...) {
      api().Finish(queue);  // What was started still uses the flight.
      throw;
    }
    return flight;
  }

  std::vector<SampleResult> finish(const Flight& flight) {
    const cl::Event done = flight.done.get();
    check_work(api().WaitForEvents(1, &done), "run the network");
    memory_->check_guards(queue_.get());
    std::vector<SampleResult> results(flight.samples);
    for (int i = 0; detect_ && i < flight.samples; ++i) results[i] = flight.results.read(*detect_, i);
    return results;
  }

  Context& context_;
  int batch_;
  std::optional<Preprocess> preprocess_;
  std::optional<Detect> detect_;
  int results_ = -1;
  std::unique_ptr<DeviceMemory> memory_;
  std::vector<Launch> launches_;
  std::vector<Step> steps_;
  FrameStage stage_;
  std::deque<Flight> flights_;
  Owned<cl::Queue> queue_;  ///< Last, so that its work has ended before the rest goes.
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Program& program, const CompileOptions& options,
                                            Context& context, int threads) {
  return std::make_unique<QueuedExecutable>(program, options, context, threads);
}

}  // namespace saccade::hal::opencl
