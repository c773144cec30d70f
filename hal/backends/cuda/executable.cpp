// Runs a program: one CUDA graph for each size of batch and each batch in flight, all over the same arenas.
#include "hal/backends/cuda/executable.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <map>

#include "hal/backends/cuda/batch_end.h"
#include "hal/backends/cuda/frame_memory.h"
#include "hal/backends/cuda/kernels/detect.h"
#include "hal/backends/cuda/plan.h"
#include "hal/backends/cuda/timing.h"
#include "hal/backends/cuda/waiter.h"
#include "hal/frames/layout.h"
#include "hal/lower/extras.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {
namespace {

constexpr int kMaxBatch = 65535;  // a sample is a row of some grids

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(const Program& program, const BackendChoice& choice, const CompileOptions& options)
      : gpu_(*choice.gpu), batch_(options.batch), flights_{Flight(gpu_), Flight(gpu_)} {
    if (batch_ > kMaxBatch) throw InputError(fmt::format("a batch on the GPU is at most {}", kMaxBatch));
    const Plan plan = make_plan(program, choice, options);
    check_fit(plan, batch_, available_bytes(gpu_));
    lane_batch_ = plan.lane_batch;
    memory_.emplace(plan.buffers, plan.schedule.arena(lane_batch_, options.guards), plan.lanes,
                    plan.constant_bytes, stream_.get());
    // Lanes fill each other's gaps already, and gain nothing by priorities.
    const bool priorities = plan.lanes == 1 && Graph::has_priorities(gpu_);
    const std::vector<bool> urgent = priorities ? plan.schedule.longest_path() : std::vector<bool>();
    for (std::size_t i = 0; i < plan.tasks.size(); ++i)
      steps_.push_back({plan.tasks[i].step, plan.tasks[i].multiply, plan.schedule.after[i],
                        priorities && urgent[i], priorities && !urgent[i]});
    for (int lane = 0; lane < plan.lanes; ++lane) {
      memory_->select_lane(lane);
      for (std::size_t i = 0; i < steps_.size(); ++i) {
        steps_[i].launchers.push_back(plan.tasks[i].bind(*memory_));
        if (lane == 0) fetch_early(i, memory_->newly_placed());
      }
    }

    for (const Operation& operation : program.operations) {
      if (const auto* preprocess = std::get_if<Preprocess>(&operation.op)) preprocess_ = *preprocess;
      const auto* detect = std::get_if<Detect>(&operation.op);
      if (detect != nullptr && detect->has_extras())
        result_bytes_ = static_cast<int>(extras_.emplace(*detect).output_bytes());
      else if (detect != nullptr)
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
    auto node = recording.first_step.begin();
    for (int lane = 0; lane < lanes_of(found->first); ++lane)
      for (const Launch& launch : launches_of(0, lane, flight, found->first))
        recording.graph.update(*node++, launch);
    start(flight, found->first, count);
  }

  void doze() override {
    if (in_flight_ == 0) return;
    Flight& flight = flights_[oldest_];
    waiter_of(flight).doze(flight.started, [&] { return finished_samples(flight, 0) == flight.samples; });
  }

  std::vector<SampleResult> collect() override {
    std::vector<SampleResult> results;
    collect_in_place([&](std::size_t /*sample*/, SampleResult& result, BoxSpan boxes) {
      result.boxes = std::vector<Box>(boxes.begin(), boxes.end());
      results.push_back(std::move(result));
    });
    return results;
  }

  void collect_in_place(const ResultReader& reader) override {
    if (in_flight_ == 0) throw Error("no batch has been submitted");
    Flight& flight = flights_[oldest_];
    oldest_ = (oldest_ + 1) % kMaxInFlight, --in_flight_;
    int done = 0;
    const auto read_up_to = [&](int end) {
      for (; done < end; ++done)
        if (done < flight.wanted) lend_result(flight, done, reader);
      return done == flight.samples;
    };
    waiter_of(flight).wait(
        flight.started, [&] { return read_up_to(finished_samples(flight, done)); },
        [&] { flight.end.sleep_until_reached(); });
    read_up_to(flight.samples);
    flight.slots.clear();
    if (!memory_->guards_intact()) throw Error("a kernel wrote outside its buffer");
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
    std::vector<std::vector<Launch>> launches(steps_.size());
    for (std::size_t i = 0; i < steps_.size(); ++i)
      for (int lane = 0; lane < lanes_of(batch_); ++lane)
        for (Launch& launch : launches_of(i, lane, flight, batch_)) launches[i].push_back(std::move(launch));
    const std::vector<double> times = time_in_order(launches, stream_.get());
    flight.slots.clear();

    const double bandwidth = bytes_per_ms(available_bytes(gpu_), stream_.get());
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
    bool urgent = false, gives_way = false;
    Span ahead{};
    std::vector<Launcher> launchers;  ///< For each lane.
  };

  struct Recording {
    Graph graph;
    std::vector<Graph::Node> first_step;
    Waiter<> waiter{};
  };

  /// What one batch in flight has to itself. The arenas are shared, since batches run one after another.
  struct Flight {
    explicit Flight(const Gpu& gpu) : stage(gpu) {}
    FrameStage stage;
    std::vector<Slot> slots;
    std::vector<Source> sources;
    PinnedBytes results;
    std::map<int, Recording> graphs;  ///< By their samples.
    BatchEnd end;
    RealTime::time_point started;
    int samples = 0, wanted = 0;  ///< A partial batch runs more samples than are wanted.
  };

  /// Has the last convolution before a step ask for its weights, or for as many as L2 has room for.
  void fetch_early(std::size_t step, Span weights) {
    if (!steps_[step].multiply) return;
    BoundStep* earlier = &steps_[step];
    do {
      if (earlier->after.empty()) return;
      earlier = &steps_[earlier->after[0]];
    } while (!earlier->multiply);
    weights.bytes = static_cast<unsigned>(std::min<std::int64_t>(weights.bytes, gpu_.l2_bytes / 8));
    if (earlier->ahead.bytes == 0) earlier->ahead = weights;
  }

  int checked_count(std::size_t samples) const {
    if (samples < 1 || samples > static_cast<std::size_t>(batch_))
      throw Error(fmt::format("a batch must hold from 1 to {} samples, not {}", batch_, samples));
    return static_cast<int>(samples);
  }

  char* external(int buffer, int sample) {
    if (!memory_->buffer(buffer).external || sample < 0 || sample >= batch_)
      throw Error(fmt::format("sample {} of buffer {} is not open to the caller", sample, buffer));
    use_gpu(gpu_.index);
    memory_->select_lane(sample / lane_batch_);
    return static_cast<char*>(memory_->address(buffer)) +
           sample % lane_batch_ * memory_->sample_bytes(buffer);
  }

  /// A partial batch fills one lane after another.
  int lanes_of(int samples) const { return ceil_div(samples, lane_batch_); }

  std::vector<Launch> launches_of(std::size_t step, int lane, const Flight& flight, int samples) const {
    const int first = lane * lane_batch_;
    return steps_[step].launchers[lane]({std::min(lane_batch_, samples - first),
                                         flight.sources.empty() ? nullptr : flight.sources.data() + first,
                                         steps_[step].ahead,
                                         {reinterpret_cast<char*>(header_of(flight, first)), result_bytes_},
                                         steps_[step].gives_way});
  }

  ResultHeader* header_of(const Flight& flight, int sample) const {
    return reinterpret_cast<ResultHeader*>(Pixels{flight.results.get(), result_bytes_}.at(sample));
  }

  /// Only the last step, which writes the results, differs between the flights.
  void record(int samples) {
    std::vector<Recording> recordings;
    while (recordings.size() < kMaxInFlight) recordings.push_back({Graph(gpu_), {}});
    std::vector<Graph::Node> ends[kMaxInFlight];  // of each step, lane by lane
    const int lanes = lanes_of(samples);
    for (std::size_t i = 0; i < steps_.size(); ++i)
      for (int lane = 0; lane < lanes; ++lane) {
        std::vector<Launch> launches;
        for (int flight = 0; flight < kMaxInFlight; ++flight) {
          if (flight == 0 || (result_bytes_ != 0 && i + 1 == steps_.size()))
            launches = launches_of(i, lane, flights_[flight], samples);
          std::vector<Graph::Node> after;
          for (const int earlier : steps_[i].after) after.push_back(ends[flight][earlier * lanes + lane]);
          for (const Launch& launch : launches) {
            after = {recordings[flight].graph.add(launch, after, steps_[i].urgent)};
            if (i == 0) recordings[flight].first_step.push_back(after[0]);
          }
          ends[flight].push_back(after[0]);
        }
      }
    for (int flight = 0; flight < kMaxInFlight; ++flight) {
      recordings[flight].graph.finish();
      flights_[flight].graphs.emplace(samples, std::move(recordings[flight]));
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
    flight.started = RealTime::now();
    flight.graphs.at(samples).graph.start(stream_.get());
    flight.end.mark(stream_.get(), !waiter_of(flight).polls());
    ++in_flight_;
  }

  static Waiter<>& waiter_of(Flight& flight) { return flight.graphs.at(flight.samples).waiter; }

  /// How many of the first samples have their results, where `known` have.
  int finished_samples(const Flight& flight, int known) const {
    // Many blocks write the extras, so no one flag can say that they are whole.
    if (extras_ || result_bytes_ == 0) return flight.end.reached() ? flight.samples : known;
    while (known < flight.samples && *static_cast<volatile int*>(&header_of(flight, known)->done) != 0)
      ++known;
    std::atomic_thread_fence(std::memory_order_acquire);
    return known;
  }

  void lend_result(const Flight& flight, int sample, const ResultReader& reader) const {
    const ResultHeader* header = header_of(flight, sample);
    SampleResult result;
    BoxSpan boxes;
    if (extras_) {
      result = extras_->read(reinterpret_cast<const char*>(header));
      boxes = {result.boxes.data(), result.boxes.size()};
    } else if (result_bytes_ != 0) {
      result.candidates = header->candidates, result.overflowed = header->overflowed != 0;
      boxes = {reinterpret_cast<const Box*>(header + 1), static_cast<std::size_t>(header->boxes)};
    }
    reader(sample, result, boxes);
  }

  Gpu gpu_;
  int batch_, lane_batch_ = 1;
  Stream stream_ = make_stream();
  std::optional<DeviceMemory> memory_;
  std::vector<BoundStep> steps_;
  std::optional<Preprocess> preprocess_;
  std::optional<lower::ExtrasPlan> extras_;
  int result_bytes_ = 0;  ///< For each sample; 0 without `Detect`.
  Flight flights_[kMaxInFlight];
  int oldest_ = 0, in_flight_ = 0;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Program& program, const BackendChoice& choice,
                                            const CompileOptions& options) {
  use_gpu(choice.gpu->index);
  return std::make_unique<GpuExecutable>(program, choice, options);
}

}  // namespace saccade::hal::cuda
