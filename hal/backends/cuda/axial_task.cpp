// Top-k and reductions, where a row is too long for one thread.
#include <cstdlib>
#include <limits>

#include "hal/backends/cuda/kernels/axial.h"
#include "hal/backends/cuda/task.h"

namespace saccade::hal::cuda {
namespace {

constexpr std::int64_t kMostElements = std::numeric_limits<int>::max() / 2;

/// Whether one step leads through all the elements that are reduced to one.
bool is_one_run(const Reduce& op) {
  const View& input = op.input;
  std::vector<std::int64_t> reduced = input.dims;
  Steps steps{};
  for (std::size_t axis = 0; axis < reduced.size(); ++axis) {
    if (op.output.dims[axis] == reduced[axis]) reduced[axis] = 1;
    steps.along[axis] = {input.strides[axis], input.type == Type::i8 && axis == 1 ? 1 : 0};
  }
  return merge_axes(reduced, memory_order(reduced.size(), Steps{}), {&steps}).rank == 1;
}

/// As many threads as it takes to read whole sectors, and to fill a sample's `room` on the GPU, while each
/// has several elements.
int team_size(const TeamReduceParams& p, int room) {
  constexpr int kLeastEach = 4, kLeastAdjacent = 8;
  const int most = TeamReduceParams::kThreads / (p.adjacent || p.outputs == 1 ? 1 : kLeastAdjacent);
  int team = p.adjacent ? kLeastAdjacent : 1;
  while (team < most && p.plain.count / kLeastEach / 2 >= team && p.outputs < room / team) team *= 2;
  return team;
}

}  // namespace

std::optional<Task> top_k_task(const TopK& op) {
  constexpr int kShortestRow = SelectParams::kThreads / 2;
  if (element_count(op.output) == 0 || op.input.dims[op.axis] < kShortestRow ||
      op.output.dims[op.axis] > SelectParams::kMostKept || element_count(op.input) > kMostElements)
    return std::nullopt;
  Task task{{}, {op.input}, {op.output, op.indices}};
  task.step.kernel = "radix";
  task.bind = [op](DeviceMemory& memory) -> Launcher {
    TopK firsts = op;
    for (View* view : {&firsts.input, &firsts.output, &firsts.indices}) view->dims[op.axis] = 1;
    Bound<TopKKernel> rows = firsts.bind(memory);
    rows.kernel.length = static_cast<int>(op.input.dims[op.axis]);
    rows.kernel.keep = static_cast<int>(op.output.dims[op.axis]);
    return [rows](const Run& run) -> std::vector<Launch> {
      return {make_launch(select_kernel(), dim3(rows.count, run.samples), SelectParams::kThreads,
                          SelectParams{rows.kernel})};
    };
  };
  return task;
}

std::optional<Task> reduce_task(const Reduce& op, const Planning& planning) {
  constexpr int kShortestRow = 32;
  const std::int64_t inputs = element_count(op.input), outputs = element_count(op.output);
  if (op.kind == ReduceKind::arg_max || op.kind == ReduceKind::arg_min || outputs == 0 ||
      inputs < kShortestRow * outputs || inputs > kMostElements || !is_one_run(op))
    return std::nullopt;
  Task task{{}, {op.input}, {op.output}};
  task.step.kernel = "teams";
  const Gpu& gpu = planning.gpu();
  const int room = gpu.multiprocessors * gpu.threads_per_multiprocessor / planning.options.batch;
  task.bind = [=](DeviceMemory& memory) -> Launcher {
    TeamReduceParams params{op.bind(memory).kernel, static_cast<int>(outputs)};
    params.adjacent = std::abs(params.plain.reduced_steps.along[0].offset) == 1;
    params.team = team_size(params, room);
    return [params](const Run& run) -> std::vector<Launch> {
      const int blocks = ceil_div(params.outputs, TeamReduceParams::kThreads / params.team);
      return {
          make_launch(team_reduce_kernel(), dim3(blocks, run.samples), TeamReduceParams::kThreads, params)};
    };
  };
  return task;
}

}  // namespace saccade::hal::cuda
