// Frames on demand, for calibration and evaluation. The runtime neither knows nor cares where they come from.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "saccade/frame.h"

namespace saccade {

class FrameSource {
 public:
  virtual ~FrameSource() = default;

  /// Waits for the next frame; empty at the end. A camera has no end, and no source can be read twice.
  virtual std::optional<Frame> next() = 0;

  /// How many frames there will be in all; 0 when that is not known.
  virtual std::int64_t size() const { return 0; }
};

/// Told how far long work has come. `total` is 0 when it is not known. An empty one is allowed.
using ProgressCallback = std::function<void(const std::string& what, std::int64_t done, std::int64_t total)>;

}  // namespace saccade
