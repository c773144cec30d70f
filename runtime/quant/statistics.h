// What calibration learns about each value, in memory that does not depend on the number of frames.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/engine/target.h"
#include "runtime/image/frame_source.h"
#include "runtime/quant/coverage.h"

namespace saccade::quant {

struct ValueStatistics {
  std::vector<float> low, high, mean, variance;  ///< For each channel.
  /// The whole value's range as caffe-jacinto's moving average, where the hints give its factor.
  float moving_low = 0, moving_high = 0;

  // The rest is empty where it was not asked for, or no layer reads the value.
  std::vector<float> covariance;  ///< Channels x channels; column-major, and only the lower triangle.
  std::vector<float> smoothness;  ///< Each channel's correlation between neighbouring pixels.
  std::int64_t samples = 0;       ///< The pixels that these two come from.
  std::vector<float> pixels;      ///< A few pixels, one after another.
};

/// An entry for each of the graph's values; empty for those that are not covered.
using Statistics = std::vector<ValueStatistics>;

struct GatherOptions {
  bool correlations = true;
  int threads = 1;
  ProgressCallback progress;
};

/// Runs the floating-point model on `frames`. Throws InputError where a value is not finite.
Statistics gather_statistics(const Model& model, const Layers& layers, const engine::Target& target,
                             const std::vector<Frame>& frames, const GatherOptions& options);

}  // namespace saccade::quant
