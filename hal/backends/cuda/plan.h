// All that an executable decides before it touches the GPU. Pure functions.
#pragma once

#include <string>
#include <vector>

#include "hal/backends/cuda/schedule.h"

namespace saccade::hal::cuda {

/// A batch is dealt out to lanes, which run side by side over arenas of their own and share the weights. Each
/// lane's kernels use the multiprocessors that another's leave idle as they start and end.
struct Plan {
  int lanes = 1;
  int lane_batch = 1;
  std::vector<Task> tasks;  ///< Of one lane, like the rest.
  std::vector<Buffer> buffers;
  Schedule schedule;
  std::int64_t constant_bytes = 0;

  /// With so many samples in each lane.
  std::int64_t bytes(int samples) const {
    return lanes * schedule.arena(samples, false).bytes + constant_bytes;
  }
};

Plan make_plan(const Program& program, const BackendChoice& choice, const CompileOptions& options);

/// The bytes that an allocation can get on `gpu`, which is in use. An integrated GPU shares the machine's
/// memory, and CUDA takes the page cache there for used. `root` is "" for this machine.
std::int64_t available_bytes(const Gpu& gpu, const std::string& root = "");

/// Throws Error, with the largest batch that would fit, unless the plan fits.
void check_fit(const Plan& plan, int batch, std::int64_t available);

}  // namespace saccade::hal::cuda
