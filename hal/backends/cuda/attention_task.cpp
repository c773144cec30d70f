#include <algorithm>

#include "hal/backends/cuda/kernels/attention.h"
#include "hal/backends/cuda/task.h"
#include "hal/backends/cuda/tiling.h"

namespace saccade::hal::cuda {

std::optional<Task> attention_task(const Attention& op, const Planning& planning) {
  constexpr int kMostGridRows = 65535;
  const Type type = op.queries.type;
  const int depth = std::max(op.key_depth(), op.value_depth());
  const auto is_readable = [&](const View* view) {
    return view->type == type && planning.is_dense_image(*view, 4) &&
           channel_count(*view) / op.heads * size_of(type) % 4 == 0;
  };
  const Views inputs = op.inputs();
  if (type == Type::i8 || depth > AttentionParams::kMostDepth ||
      std::int64_t{op.heads} * op.windows > kMostGridRows ||
      !std::all_of(inputs.begin(), inputs.end(), is_readable))
    return std::nullopt;
  Conv like;
  like.input = op.queries;
  const std::optional<Multiply> multiply = choose_multiply(like, planning.choice);
  if (!multiply) return std::nullopt;

  Task task{{}, {op.queries, op.keys, op.values}, {op.output}};
  task.multiply = instruction_of(*multiply).tensor_cores ? *multiply : Multiply::fp32_fma;
  task.step.kernel = "online";
  task.step.instruction = instruction_of(*task.multiply).name;
  task.bind = [op, kernel = attention_kernel(*multiply, depth)](DeviceMemory& memory) -> Launcher {
    const AttentionParams params{memory.pixels(op.queries),
                                 memory.pixels(op.keys),
                                 memory.pixels(op.values),
                                 bind_tokens(op.output, memory),
                                 op.heads,
                                 op.windows,
                                 op.key_depth(),
                                 op.value_depth(),
                                 op.window_queries(),
                                 op.window_keys(),
                                 op.scale};
    return [params, kernel](const Run& run) -> std::vector<Launch> {
      const dim3 grid(ceil_div(params.window_queries, AttentionParams::kQueries),
                      params.windows * params.heads, run.samples);
      return {make_launch(kernel, grid, 32 * AttentionParams::kWarps, params)};
    };
  };
  return task;
}

}  // namespace saccade::hal::cuda
