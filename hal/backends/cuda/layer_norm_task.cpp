#include "hal/backends/cuda/kernels/layer_norm.h"
#include "hal/backends/cuda/spatial_grid.h"

namespace saccade::hal::cuda {

std::optional<Task> layer_norm_task(const LayerNorm& norm, const Planning& planning) {
  if (channel_count(norm.input) > LayerNormParams::kMostChannels || !is_operand(norm.input, planning) ||
      !is_operand(norm.output, planning))
    return std::nullopt;
  Task task{{}, {norm.input}, {norm.output}};
  task.step.kernel = "warp";
  task.bind = [norm](DeviceMemory& memory) -> Launcher {
    const auto place_pieces = [&](std::vector<float> numbers) {
      numbers.resize(numbers.size() + 3);
      return memory.place(numbers);
    };
    const LayerNormParams one_sample{bind_operand(norm.input, false, memory),
                                     bind_operand(norm.output, true, memory),
                                     place_pieces(norm.scale),
                                     place_pieces(norm.shift),
                                     channel_count(norm.input),
                                     token_count(norm.input),
                                     norm.epsilon,
                                     norm.centred};
    return [one_sample](const Run& run) -> std::vector<Launch> {
      LayerNormParams params = one_sample;
      params.tokens *= run.samples;
      return {make_launch(layer_norm_kernel(params.channels),
                          dim3(ceil_div(params.tokens, LayerNormParams::kWarps)),
                          32 * LayerNormParams::kWarps, params)};
    };
  };
  return task;
}

}  // namespace saccade::hal::cuda
