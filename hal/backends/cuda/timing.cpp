#include "hal/backends/cuda/timing.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <thread>

#include "hal/backends/cuda/kernels/ceilings.h"

namespace saccade::hal::cuda {
namespace {

void record(const Event& event, cudaStream_t stream) {
  check(cudaEventRecord(event.get(), stream), "recording an event");
}

double between(const Event& start, const Event& stop) {
  float ms = 0;
  check(cudaEventSynchronize(stop.get()), "timing a kernel");
  check(cudaEventElapsedTime(&ms, start.get(), stop.get()), "timing a kernel");
  return ms;
}

/// Times the second of two turns, which the first both warms up for and keeps the queue ahead of.
template <class Work>
double time_warm(Work work, cudaStream_t stream) {
  const Event start = make_event(cudaEventDefault), stop = make_event(cudaEventDefault);
  work();
  record(start, stream);
  work();
  record(stop, stream);
  return between(start, stop);
}

}  // namespace

double time_repeated(const Launch& launch, const Gpu& gpu, cudaStream_t stream) {
  const double alone = time_warm([&] { enqueue(launch, stream); }, stream);
  if (alone > 0.1) return alone;
  const int repeats = alone > 0.02 ? 3 : 12;
  Graph graph(gpu);
  std::vector<Graph::Node> last;
  for (int i = 0; i < repeats; ++i) last = {graph.add(launch, last)};
  graph.finish();
  return time_warm([&] { graph.start(stream); }, stream) / repeats;
}

std::vector<double> time_in_order(const std::vector<std::vector<Launch>>& steps, cudaStream_t stream) {
  constexpr int kPasses = 7;
  std::vector<Event> marks(steps.size() + 2);
  std::generate(marks.begin(), marks.end(), [] { return make_event(cudaEventDefault); });
  std::vector<double> least(steps.size() + 1, std::numeric_limits<double>::max());
  for (int pass = 0; pass < kPasses; ++pass) {
    // The stream is held up while it is filled, so that no step waits for the host.
    std::chrono::microseconds pause(20 * steps.size() + 100);
    const auto hold = [](void* time) {
      std::this_thread::sleep_for(*static_cast<std::chrono::microseconds*>(time));
    };
    check(cudaLaunchHostFunc(stream, hold, &pause), "holding a stream");
    record(marks[0], stream);
    record(marks[1], stream);  // with nothing between, to learn what a mark itself takes
    for (std::size_t i = 0; i < steps.size(); ++i) {
      for (const Launch& launch : steps[i]) enqueue(launch, stream);
      record(marks[i + 2], stream);
    }
    for (std::size_t i = 0; i < least.size(); ++i)
      least[i] = std::min(least[i], between(marks[i], marks[i + 1]));
  }
  std::vector<double> times;
  for (std::size_t i = 1; i < least.size(); ++i) times.push_back(std::max(least[i] - least[0], 1e-4));
  return times;
}

double multiplies_per_ms(Multiply multiply, const Gpu& gpu, cudaStream_t stream) {
  constexpr int kRounds = 4096;
  const CeilingKernel ceiling = ceiling_kernel(multiply);
  const DeviceBytes sink = allocate_device(4);
  const int blocks = 4 * gpu.multiprocessors;
  const Launch launch = make_launch(ceiling.kernel, dim3(blocks), kCeilingThreads,
                                    CeilingParams{reinterpret_cast<std::uint32_t*>(sink.get()), kRounds});
  return blocks * (kCeilingThreads / 32.0) * kRounds * ceiling.multiplies /
         time_repeated(launch, gpu, stream);
}

double bytes_per_ms(std::int64_t available, cudaStream_t stream) {
  const std::size_t half = std::min<std::size_t>(available / 8, std::size_t{1} << 29) & ~std::size_t{255};
  const DeviceBytes memory = allocate_device(static_cast<std::int64_t>(2 * half));
  const auto copy = [&] {
    check(cudaMemcpyAsync(memory.get() + half, memory.get(), half, cudaMemcpyDeviceToDevice, stream),
          "copying");
  };
  return 2.0 * static_cast<double>(half) / time_warm(copy, stream);
}

}  // namespace saccade::hal::cuda
