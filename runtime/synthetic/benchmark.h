// What `bench` times, and how.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "hal/device/backend.h"

namespace saccade::synthetic {

/// `count` different 1080p NV12 frames of noise, in the backend's own memory.
std::vector<Frame> benchmark_frames(hal::Backend& backend, int count);

/// A folder's pictures, each stretched to such a frame: enough to fill whole batches, with some used twice if
/// need be. Only the first 256 are read. Throws InputError when it has none.
std::vector<Frame> picture_frames(hal::Backend& backend, const std::string& folder, int batch);

struct Timing {
  double first_ms = 0;  ///< The very first run, which is not among the others.
  double median_ms = 0;
  double p99_ms = 0;
  std::int64_t runs = 0;
};

/// Calls `run` for a quarter of `seconds`, so that clocks and caches settle, and then times it for `seconds`
/// or five calls, whichever is longer.
Timing time_runs(const std::function<void()>& run, double seconds);

}  // namespace saccade::synthetic
