#include "hal/backends/cuda/kernels/deformable.h"
#include "hal/backends/cuda/spatial_grid.h"

namespace saccade::hal::cuda {

std::optional<Task> deformable_task(const DeformableAttention& op, const Planning& planning) {
  if (op.depth() % 4 != 0 || op.depth() > DeformableParams::kMostDepth || !is_operand(op.values, planning) ||
      !is_operand(op.output, planning))
    return std::nullopt;
  Task task{{}, {op.values, op.offsets, op.logits, op.centres, op.sizes}, {op.output}};
  task.step.kernel = "warp";
  task.step.instruction = "scalar";
  task.bind = [op](DeviceMemory& memory) -> Launcher {
    DeformableParams params{op.bind(memory).kernel,
                            bind_operand(op.values, false, memory),
                            bind_operand(op.output, true, memory),
                            token_count(op.values),
                            token_count(op.output),
                            1};
    while (4 * params.team < op.depth()) params.team *= 2;
    return [params](const Run& run) -> std::vector<Launch> {
      const int blocks = ceil_div(params.queries * params.plain.heads, DeformableParams::kWarps);
      return {
          make_launch(deformable_kernel(), dim3(blocks, run.samples), 32 * DeformableParams::kWarps, params)};
    };
  };
  return task;
}

}  // namespace saccade::hal::cuda
