// Launching the kernels that have a thread for each piece of each pixel.
#pragma once

#include "hal/backends/cuda/kernels/spatial.h"
#include "hal/backends/cuda/task.h"

namespace saccade::hal::cuda {

/// For one sample.
inline ImageGrid make_image_grid(int pieces, int columns, int rows) {
  return {make_divisor(pieces), make_divisor(columns), make_divisor(rows), pieces * columns * rows};
}

/// Whether kernels can take the view four channels at a time.
inline bool is_operand(const View& view, const Planning& planning) {
  return planning.is_dense_image(view, 4 * size_of(view.type));
}

Operand bind_operand(const View& view, bool written, DeviceMemory& memory);

template <class Params>
Launcher grid_launcher(Kernel kernel, const Params& one_sample) {
  return [=](const Run& run) -> std::vector<Launch> {
    Params params = one_sample;
    params.grid.threads *= run.samples;
    return {make_launch(kernel, dim3(ceil_div(params.grid.threads, kImageThreads)), kImageThreads, params)};
  };
}

}  // namespace saccade::hal::cuda
