// Runs a program: one CUDA graph for each size of batch and each batch in flight, all over one arena.
#include "hal/backends/cuda/executable.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>

#include "hal/backends/cuda/frame_memory.h"
#include "hal/backends/cuda/kernels/detect.h"
#include "hal/backends/cuda/schedule.h"
#include "hal/backends/cuda/timing.h"
#include "hal/frames/layout.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxBatch = 65535;  // a sample is a row of some grids
/// Waking a thread takes tens of microseconds, so shorter waits than this are spent polling.
constexpr std::chrono::microseconds kLongestPoll(2000);

std::int64_t constant_bytes(const std::vector<Task>& tasks, const std::vector<Buffer>& buffers) {
  constexpr std::int64_t kTables = 2048;
  std::int64_t bytes = 0;
  for (const Task& task : tasks) bytes += task.constant_bytes + kTables;
  for (const Buffer& buffer : buffers) bytes += buffer.constant ? buffer.bytes + lower::kArenaAlignment : 0;
  return bytes;
}

/// Throws unless the plan fits the GPU's free memory.
void check_fit(const Schedule& schedule, std::int64_t constants, int batch) {
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  const auto needed = [&](int samples) { return schedule.arena(samples, false).bytes + constants; };
  const auto fits = [&](int samples) { return needed(samples) <= static_cast<std::int64_t>(free); };
  if (fits(batch)) return;
  int low = 0, high = batch;
  while (high - low > 1) (fits((low + high) / 2) ? low : high) = (low + high) / 2;
  throw Error(fmt::format("a batch of {} needs {} bytes of GPU memory, and {} are free; {}", batch,
                          needed(batch), free,
                          low > 0 ? fmt::format("the largest batch that fits is {}", low)
                                  : "not even a batch of 1 fits, so try a smaller size or INT8"));
}

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(const Program& program, const BackendChoice& choice, const CompileOptions& options)
      : gpu_(*choice.gpu), batch_(options.batch), flights_{Flight(gpu_), Flight(gpu_)} {
    if (batch_ > kMaxBatch) throw InputError(fmt::format("a batch on the GPU is at most {}", kMaxBatch));
    Planning planning{choice, options, program.buffers};
    const std::vector<Task> tasks = plan_tasks(program, planning);
    const Schedule schedule = make_schedule(tasks, planning.buffers);
    const std::int64_t constants = constant_bytes(tasks, planning.buffers);
    check_fit(schedule, constants, batch_);
    memory_.emplace(planning.buffers, schedule.arena(batch_, options.guards), constants, stream_.get());
    for (std::size_t i = 0; i < tasks.size(); ++i)
      steps_.push_back({tasks[i].step, tasks[i].multiply, schedule.after[i], tasks[i].bind(*memory_)});

    for (const Operation& operation : program.operations) {
      if (const auto* preprocess = std::get_if<Preprocess>(&operation.op)) preprocess_ = *preprocess;
      if (const auto* detect = std::get_if<Detect>(&operation.op))
        result_bytes_ = ceil_div(static_cast<int>(sizeof(ResultHeader) +
                                                  detect->suppression.max_detections * sizeof(Box)),
                                 128) *
                        128;
    }
    for (Flight& flight : flights_)
      if (result_bytes_ != 0) flight.results = allocate_pinned(std::int64_t{batch_} * result_bytes_);
    for (int samples = 1; preprocess_ && samples < 2 * batch_; samples *= 2)
      record(std::min(samples, batch_));
    check(cudaStreamSynchronize(stream_.get()), "uploading weights");
  }

  ~GpuExecutable() override {  // kernels may still be reading frames
    cudaSetDevice(gpu_.index);
    cudaStreamSynchronize(stream_.get());
  }

  void submit(const std::vector<Slot>& slots) override {
    if (!preprocess_) throw Error("this network takes tensors, not frames");
    if (in_flight_ == kMaxInFlight) throw Error("collect a batch before submitting another");
    const int count = checked_count(slots.size());
    use_gpu(gpu_.index);
    Flight& flight = flights_[(oldest_ + in_flight_) % kMaxInFlight];
    const auto found = flight.graphs.lower_bound(count);
    Recording& recording = found->second;
    stage(slots, found->first, flight);
    const std::vector<Launch> launches = steps_[0].launcher(run_of(flight, found->first));
    for (std::size_t i = 0; i < launches.size(); ++i)
      recording.graph.update(recording.first_step[i], launches[i]);
    start(flight, found->first, count);
  }

  std::vector<SampleResult> collect() override {
    if (in_flight_ == 0) throw Error("no batch has been submitted");
    Flight& flight = flights_[oldest_];
    oldest_ = (oldest_ + 1) % kMaxInFlight, --in_flight_;
    wait(flight);
    flight.slots.clear();
    if (!memory_->guards_intact()) throw Error("a kernel wrote outside its buffer");
    std::vector<SampleResult> results(flight.wanted);
    for (int sample = 0; sample < flight.wanted && result_bytes_ != 0; ++sample) {
      const ResultHeader* header = header_of(flight, sample);
      const auto* boxes = reinterpret_cast<const Box*>(header + 1);
      results[sample] = {{boxes, boxes + header->boxes}, header->candidates, header->overflowed != 0};
    }
    return results;
  }

  std::vector<SampleResult> run(int samples) override {
    if (preprocess_) throw Error("this network takes frames, not tensors");
    use_gpu(gpu_.index);
    Flight& flight = flights_[oldest_];
    if (flight.graphs.count(checked_count(samples)) == 0) record(samples);
    start(flight, samples, samples);
    return collect();
  }

  void write(int buffer, int sample, const void* bytes) override {
    copy_now(external(buffer, sample), bytes, memory_->buffer(buffer).bytes, stream_.get());
  }

  void read(int buffer, int sample, void* bytes) override {
    copy_now(bytes, external(buffer, sample), memory_->buffer(buffer).bytes, stream_.get());
  }

  std::vector<Step> steps() const override {
    std::vector<Step> steps;
    for (const BoundStep& bound : steps_) steps.push_back(bound.step);
    return steps;
  }

  std::vector<StepTiming> profile(const std::vector<Frame>& frames) override {
    if (in_flight_ != 0) throw Error("collect every batch before timing the layers");
    if (preprocess_ && frames.empty()) throw Error("this network needs frames to be timed on");
    use_gpu(gpu_.index);
    Flight& flight = flights_[0];
    std::vector<Slot> full;
    for (int i = 0; preprocess_ && i < batch_; ++i) full.emplace_back(frames[i % frames.size()]);
    if (preprocess_) stage(full, batch_, flight);
    std::vector<std::vector<Launch>> launches;
    for (const BoundStep& bound : steps_) launches.push_back(bound.launcher(run_of(flight, batch_)));
    const std::vector<double> times = time_in_order(launches, stream_.get());
    flight.slots.clear();

    const double bandwidth = bytes_per_ms(stream_.get());
    std::map<Multiply, double> ceilings;
    std::vector<StepTiming> timings;
    for (const BoundStep& bound : steps_) {
      const Step& step = bound.step;
      double roofline = static_cast<double>(step.activation_bytes * batch_ + step.weight_bytes) / bandwidth;
      if (bound.multiply) {
        double& ceiling = ceilings[*bound.multiply];
        if (ceiling == 0) ceiling = multiplies_per_ms(*bound.multiply, gpu_, stream_.get());
        roofline = std::max(roofline, static_cast<double>(step.multiplies * batch_) / ceiling);
      }
      timings.push_back({times[timings.size()], roofline});
    }
    return timings;
  }

  MemoryUse memory() const override { return {memory_->arena_bytes(), memory_->constant_bytes()}; }

 private:
  struct BoundStep {
    Step step;
    std::optional<Multiply> multiply;
    std::vector<int> after;
    Launcher launcher;
  };

  struct Recording {
    Graph graph;
    std::vector<Graph::Node> first_step;
  };

  /// What one batch in flight has to itself. The arena is shared, since batches run one after another.
  struct Flight {
    explicit Flight(const Gpu& gpu) : stage(gpu) {}
    FrameStage stage;
    std::vector<Slot> slots;
    std::vector<Source> sources;
    PinnedBytes results;
    std::map<int, Recording> graphs;  ///< By their samples.
    Event finished = make_event(cudaEventDisableTiming | cudaEventBlockingSync);
    int samples = 0, wanted = 0;  ///< A partial batch runs more samples than are wanted.
  };

  int checked_count(std::size_t samples) const {
    if (samples < 1 || samples > static_cast<std::size_t>(batch_))
      throw Error(fmt::format("a batch must hold from 1 to {} samples, not {}", batch_, samples));
    return static_cast<int>(samples);
  }

  char* external(int buffer, int sample) {
    if (!memory_->buffer(buffer).external || sample < 0 || sample >= batch_)
      throw Error(fmt::format("sample {} of buffer {} is not open to the caller", sample, buffer));
    use_gpu(gpu_.index);
    return static_cast<char*>(memory_->address(buffer)) + sample * memory_->sample_bytes(buffer);
  }

  Run run_of(const Flight& flight, int samples) const {
    return {samples,
            flight.sources.empty() ? nullptr : flight.sources.data(),
            {flight.results.get(), result_bytes_}};
  }

  ResultHeader* header_of(const Flight& flight, int sample) const {
    return reinterpret_cast<ResultHeader*>(Pixels{flight.results.get(), result_bytes_}.at(sample));
  }

  /// Only the last step, which writes the results, differs between the flights.
  void record(int samples) {
    std::vector<std::vector<Launch>> launches;
    for (const BoundStep& bound : steps_) launches.push_back(bound.launcher(run_of(flights_[0], samples)));
    for (Flight& flight : flights_) {
      if (result_bytes_ != 0) launches.back() = steps_.back().launcher(run_of(flight, samples));
      Recording recording{Graph(gpu_), {}};
      std::vector<Graph::Node> ends;
      for (std::size_t i = 0; i < steps_.size(); ++i) {
        std::vector<Graph::Node> after;
        for (const int earlier : steps_[i].after) after.push_back(ends[earlier]);
        for (const Launch& launch : launches[i]) {
          after = {recording.graph.add(launch, after)};
          if (i == 0) recording.first_step.push_back(after[0]);
        }
        ends.push_back(after[0]);
      }
      recording.graph.finish();
      flight.graphs.emplace(samples, std::move(recording));
    }
  }

  /// The samples beyond the slots get an empty placement, and so read nothing.
  void stage(const std::vector<Slot>& slots, int samples, Flight& flight) {
    std::vector<Slot> staged = flight.stage.stage(slots, stream_.get());
    const auto width = static_cast<int>(preprocess_->output.dims[3]),
               height = static_cast<int>(preprocess_->output.dims[2]);
    flight.sources.assign(samples, Source{});
    for (std::size_t i = 0; i < staged.size(); ++i)
      flight.sources[i] =
          frames::make_source(staged[i], frames::place(staged[i].region, width, height, preprocess_->fit));
    flight.slots = std::move(staged);
  }

  void start(Flight& flight, int samples, int wanted) {
    flight.samples = samples, flight.wanted = wanted;
    for (int sample = 0; sample < samples && result_bytes_ != 0; ++sample)
      header_of(flight, sample)->done = 0;
    flight.graphs.at(samples).graph.start(stream_.get());
    check(cudaEventRecord(flight.finished.get(), stream_.get()), "starting a batch");
    ++in_flight_;
  }

  /// Polls the results where the last wait was short, and otherwise leaves the core to the decoders.
  void wait(const Flight& flight) {
    const Clock::time_point start = Clock::now();
    int done = 0;
    while (result_bytes_ != 0 && last_wait_ < kLongestPoll && done < flight.samples &&
           Clock::now() - start < kLongestPoll)
      if (*static_cast<volatile int*>(&header_of(flight, done)->done) != 0) ++done;
    std::atomic_thread_fence(std::memory_order_acquire);
    if (done < flight.samples) check(cudaEventSynchronize(flight.finished.get()), "running a batch");
    last_wait_ = Clock::now() - start;
  }

  Gpu gpu_;
  int batch_;
  Stream stream_ = make_stream();
  std::optional<DeviceMemory> memory_;
  std::vector<BoundStep> steps_;
  std::optional<Preprocess> preprocess_;
  int result_bytes_ = 0;  ///< For each sample; 0 without `Detect`.
  Flight flights_[kMaxInFlight];
  int oldest_ = 0, in_flight_ = 0;
  Clock::duration last_wait_{};
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Program& program, const BackendChoice& choice,
                                            const CompileOptions& options) {
  use_gpu(choice.gpu->index);
  return std::make_unique<GpuExecutable>(program, choice, options);
}

}  // namespace saccade::hal::cuda
