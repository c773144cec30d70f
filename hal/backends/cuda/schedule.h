// Which tasks may run side by side, and so which buffers may share memory. Pure functions.
#pragma once

#include <vector>

#include "hal/backends/cuda/task.h"
#include "hal/lower/arena.h"

namespace saccade::hal::cuda {

struct Schedule {
  /// For each task, the earlier ones that it waits for, less those that it waits for through another.
  std::vector<std::vector<int>> after;
  /// For each buffer: one sample's bytes, and a life that lasts until nothing can still be running beside its
  /// last user. Sharing memory thus never adds an order between tasks.
  std::vector<lower::Block> blocks;

  /// For each task, whether it lies on a chain of the most tasks that wait for one another.
  std::vector<bool> longest_path() const;
  lower::Arena arena(int batch, bool guards) const;
};

Schedule make_schedule(const std::vector<Task>& tasks, const std::vector<Buffer>& buffers);

}  // namespace saccade::hal::cuda
