#include "hal/backends/opencl/launch.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <limits>
#include <optional>
#include <random>

#include "base/log.h"
#include "hal/backends/host/thread_pool.h"
#include "hal/lower/tuning_cache.h"
#include "saccade/error.h"

namespace saccade::hal::opencl {
namespace {

constexpr std::size_t kTimedCandidates = 10;
constexpr int kTimedRuns = 3;

void move_to_front(std::vector<Candidate>& candidates, std::size_t index) {
  const auto chosen = candidates.begin() + static_cast<std::ptrdiff_t>(index);
  std::rotate(candidates.begin(), chosen, chosen + 1);
}

class Chooser {
 public:
  Chooser(Context& context, const DeviceMemory& memory, const CompileOptions& options, int threads)
      : context_(context), memory_(memory), options_(options), pool_(threads) {}

  /// Puts first the candidate that is to be tried first.
  void order(Task& task, unsigned number) {
    std::vector<Candidate>& candidates = task.candidates;
    if (options_.shuffle != 0)
      return move_to_front(candidates, std::mt19937(options_.shuffle + number)() % candidates.size());
    if (task.key.empty() || candidates.size() == 1) return;
    const std::string key = fmt::format("opencl {} {}", context_.device().name, task.key);
    std::string name = lower::tuning_cache().find(key, options_.tune);
    if (name.empty() && options_.tune) {
      name = fastest(candidates);
      lower::tuning_cache().store(key, name);
    }
    for (std::size_t i = 0; i < candidates.size(); ++i)
      if (candidates[i].name == name) return move_to_front(candidates, i);
  }

  std::vector<Launch> build(const std::vector<Task>& tasks) {
    std::vector<std::optional<Launch>> built(tasks.size());
    in_parallel(tasks.size(), [&](std::size_t i) { built[i] = first_that_runs(tasks[i].candidates); });
    std::vector<Launch> launches;
    launches.reserve(built.size());
    for (std::optional<Launch>& launch : built) launches.push_back(std::move(launch.value()));
    return launches;
  }

 private:
  /// Compiling takes most of a first start.
  template <class Job>
  void in_parallel(std::size_t count, const Job& job) {
    std::vector<std::exception_ptr> failures(count);
    pool_.run(static_cast<std::int64_t>(count), [&](std::int64_t i, int /*thread*/) {
      try {
        job(i);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures)
      if (failure) std::rethrow_exception(failure);
  }

  /// A test's kernels are never wanted again, so they are not cached.
  bool is_test() const { return options_.guards || options_.shuffle != 0; }

  Launch first_that_runs(const std::vector<Candidate>& candidates) {
    for (std::size_t i = 0; i + 1 < candidates.size(); ++i) {
      try {
        return {candidates[i], context_, memory_, !is_test()};
      } catch (const TooLarge& error) {
        log::debug("{}", error.what());
      }
    }
    return {candidates.back(), context_, memory_, !is_test()};
  }

  std::string fastest(const std::vector<Candidate>& candidates) {
    std::vector<std::optional<Launch>> built(std::min(candidates.size(), kTimedCandidates));
    in_parallel(built.size(), [&](std::size_t i) {
      try {
        built[i].emplace(candidates[i], context_, memory_, false);
      } catch (const TooLarge& error) {
        log::debug("{}", error.what());
      }
    });
    const Owned<cl::Queue> queue = context_.make_queue(true);
    std::pair<double, std::string> best{std::numeric_limits<double>::max(), candidates.back().name};
    for (std::optional<Launch>& launch : built) {
      for (int run = 0; launch && run < kTimedRuns; ++run) {
        std::vector<Owned<cl::Event>> events;
        launch->enqueue(queue.get(), options_.batch, &events);
        check_work(api().Finish(queue.get()), "time " + launch->name());
        best = std::min(best, {milliseconds(events), launch->name()});
      }
    }
    return best.second;
  }

  Context& context_;
  const DeviceMemory& memory_;
  const CompileOptions& options_;
  host::ThreadPool pool_;
};

}  // namespace

Launch::Launch(const Candidate& candidate, Context& context, const DeviceMemory& memory, bool cache_on_disk)
    : name_(candidate.name), instruction_(candidate.instruction) {
  const Kernel kernel = candidate.generate();
  const std::string entry = kernel.name() + "_kernel";
  program_ = context.build(kernel.source(), cache_on_disk);
  kernel_ = create(entry, api().CreateKernel, program_.get(), entry.c_str());
  grid_ = kernel.grid();
  fit_group(context.device());
  bind(kernel.arguments(), context, memory);
}

void Launch::fit_group(const Properties& device) {
  const auto info = api().GetKernelWorkGroupInfo;
  const auto own_limit =
      static_cast<std::int64_t>(query<cl::Size>(info, kernel_.get(), device.id, cl::kKernelGroupSize));
  const std::int64_t most = std::clamp<std::int64_t>(own_limit, 1, device.max_group);
  if (grid_.tile == 0) grid_.size = static_cast<int>(std::min<std::int64_t>(grid_.size, most));
  const auto local = query<std::int64_t>(info, kernel_.get(), device.id, cl::kKernelLocalMemory);
  if (grid_.size > most || local > device.local_bytes)
    throw TooLarge(
        fmt::format("kernel {} needs {} work-items and {} bytes of local memory, and {} gives it {} and {}",
                    name_, grid_.size, local, device.name, most, device.local_bytes));
}

void Launch::bind(const std::vector<Argument>& arguments, const Context& context,
                  const DeviceMemory& memory) {
  cl::Uint next = 0;
  for (const Argument& argument : arguments) {
    if (argument.buffer < 0) {
      const auto bytes = static_cast<std::int64_t>(argument.table.size());
      const cl::Memory table = tables_.emplace_back(context.allocate(bytes, argument.table.data())).get();
      table_bytes_ += bytes;
      set_argument(next++, &table, sizeof(cl::Memory));
      continue;
    }
    DeviceMemory::Place place = memory.place(argument.buffer);
    if (argument.zeroed) zeroed_.push_back({place, lower::sample_stride(memory.buffer(argument.buffer))});
    place.offset += argument.offset;
    set_argument(next++, &place.memory, sizeof(cl::Memory));
    set_argument(next++, &place.offset, sizeof place.offset);
  }
  samples_argument_ = next;
}

void Launch::set_argument(cl::Uint index, const void* value, std::size_t size) {
  check(api().SetKernelArg(kernel_.get(), index, size, value), "set an argument");
}

void Launch::enqueue(cl::Queue queue, int samples, std::vector<Owned<cl::Event>>* events) {
  const std::uint32_t zero = 0;
  for (const Zeroed& buffer : zeroed_)
    check_work(api().EnqueueFillBuffer(queue, buffer.place.memory, &zero, sizeof zero, buffer.place.offset,
                                       buffer.sample_bytes * samples, 0, nullptr, nullptr),
               "clear a buffer");
  const cl::Size all = grid_.work_items(samples), group = grid_.size;
  if (all == 0) return;
  if (samples != samples_) set_argument(samples_argument_, &samples, sizeof samples);
  samples_ = samples;
  cl::Event event = nullptr;
  check_work(api().EnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &all, &group, 0, nullptr,
                                        events != nullptr ? &event : nullptr),
             "start a kernel");
  if (events != nullptr) events->emplace_back(event);
}

std::vector<Launch> choose_launches(std::vector<Task> tasks, Context& context, const DeviceMemory& memory,
                                    const CompileOptions& options, int threads) {
  Chooser chooser(context, memory, options, threads);
  for (std::size_t i = 0; i < tasks.size(); ++i) chooser.order(tasks[i], i);
  return chooser.build(tasks);
}

double milliseconds(const std::vector<Owned<cl::Event>>& events) {
  std::uint64_t nanoseconds = 0;
  for (const Owned<cl::Event>& event : events)
    nanoseconds += query<std::uint64_t>(api().GetEventProfilingInfo, event.get(), cl::kCommandEnd) -
                   query<std::uint64_t>(api().GetEventProfilingInfo, event.get(), cl::kCommandStart);
  return static_cast<double>(nanoseconds) / 1e6;
}

}  // namespace saccade::hal::opencl
