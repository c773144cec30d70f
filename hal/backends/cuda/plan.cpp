#include "hal/backends/cuda/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "hal/backends/cuda/handles.h"
#include "hal/backends/cuda/patches.h"
#include "hal/device/machine.h"
#include "hal/lower/steps.h"
#include "saccade/error.h"

namespace saccade::hal::cuda {
namespace {

std::int64_t constant_bytes(const std::vector<Task>& tasks, const std::vector<Buffer>& buffers) {
  constexpr std::int64_t kTables = 2048;
  std::int64_t bytes = 0;
  for (const Task& task : tasks) bytes += task.constant_bytes + kTables;
  for (const Buffer& buffer : buffers) bytes += buffer.constant ? buffer.bytes + lower::kArenaAlignment : 0;
  return bytes;
}

/// Two lanes gain about 5% with the general kernel before Ampere, which waits for its own copies. With
/// later GPUs, and with Xavier's lean kernels, they gain 1 to 5% where the layers are large, and lose where
/// they are small. A smaller batch would lose more by reading the weights twice.
int count_lanes(const Program& program, const BackendChoice& choice, const CompileOptions& options) {
  const Gpu& gpu = *choice.gpu;
  constexpr int kLeastBatch = 8;
  constexpr double kLargeLayer = 25e6;  // multiplies, for each multiprocessor
  if (options.shuffle != 0) return std::min<int>(options.batch, 1 + options.shuffle / 2 % 2);
  double multiplies = 0;
  for (int index = 0; index < static_cast<int>(program.operations.size()); ++index)
    multiplies += static_cast<double>(lower::describe_step(program, {index}).multiplies);
  const bool large = multiplies * options.batch >
                     kLargeLayer * gpu.multiprocessors * static_cast<double>(program.operations.size());
  const auto by_wmma = [&](const Operation& operation) {
    const auto* conv = std::get_if<Conv>(&operation.op);
    return conv != nullptr && choose_multiply(*conv, choice) == Multiply::int8_wmma;
  };
  const bool waits =
      gpu.sm < 80 && std::none_of(program.operations.begin(), program.operations.end(), by_wmma);
  return options.batch >= kLeastBatch && (waits || large) ? 2 : 1;
}

}  // namespace

Plan make_plan(const Program& program, const BackendChoice& choice, const CompileOptions& options) {
  Plan plan;
  plan.lanes = count_lanes(program, choice, options);
  CompileOptions lane = options;
  plan.lane_batch = lane.batch = ceil_div(options.batch, plan.lanes);
  const SplitProgram split = split_patch_layers(program);
  Planning planning{choice, lane, split.program.buffers, plan.lanes};
  plan.tasks = plan_tasks(split.program, planning);
  for (Task& task : plan.tasks)
    for (int& index : task.step.operations) index = split.origins[index];
  plan.buffers = std::move(planning.buffers);
  plan.schedule = make_schedule(plan.tasks, plan.buffers);
  plan.constant_bytes = constant_bytes(plan.tasks, plan.buffers);
  return plan;
}

std::int64_t available_bytes(const Gpu& gpu, const std::string& root) {
  std::size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  const auto free_bytes = static_cast<std::int64_t>(free);
  return gpu.integrated ? std::max(free_bytes, read_machine(root).memory_available.value_or(0)) : free_bytes;
}

void check_fit(const Plan& plan, int batch, std::int64_t available) {
  if (plan.bytes(plan.lane_batch) <= available) return;
  int samples = 0;
  while (plan.bytes(samples + 1) <= available) ++samples;
  throw Error(fmt::format("a batch of {} needs {} bytes of GPU memory, and {} are free; {}", batch,
                          plan.bytes(plan.lane_batch), available,
                          samples > 0 ? fmt::format("the largest batch that fits is {}", samples * plan.lanes)
                          : plan.lanes > 1 ? "try a batch of 1, a smaller size or INT8"
                                           : "not even a batch of 1 fits, so try a smaller size or INT8"));
}

}  // namespace saccade::hal::cuda
