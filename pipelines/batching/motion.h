// Decides which of a camera's frames are worth detecting.
#pragma once

#include <cstdint>
#include <vector>

#include "hal/device/region.h"

namespace saccade::batching {

/// It compares each frame with the last that it let through, so that the slowest creep adds up. Only a few
/// thousand samples are read, by the device that has the frame, and only those come to the host.
class MotionGate {
 public:
  /// However still the scene, the detector looks this often.
  static constexpr double kLongestSkipMs = 1000;

  /// Whether to detect in this frame. `fine` is for tiles, in which smaller objects are found.
  bool admit(const hal::Slot& area, double pts_ms, bool fine);

 private:
  /// The sums of each cell's red, green and blue.
  using Cells = std::vector<std::int16_t>;

  Cells reference_;
  hal::Region region_;
  double admitted_ms_ = 0, previous_ms_ = 0;
  int moving_ = 0;  ///< Frames that have moved lately, less those that have not.
};

}  // namespace saccade::batching
