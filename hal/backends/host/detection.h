// From a head's numbers to boxes, on the host.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hal/device/backend.h"
#include "hal/lower/extras.h"
#include "hal/program/bound_head.h"

namespace saccade::hal::host {

class HostDetection {
 public:
  /// With `as_device`, the kernels for extras are spread as a GPU's are, and run last index first.
  HostDetection(const Detect& detect, Binder& binder, bool as_device = false);

  const std::vector<Level>& levels() const { return head_.levels; }
  float threshold() const { return threshold_; }

  /// Takes in the candidates of one of a level's anchors. A score number that is at most `floor` is passed
  /// over.
  void consider(const Level& level, int sample, int index, float floor);

  /// Orders and suppresses what has been taken in, and starts afresh.
  SampleResult finish(int sample);

 private:
  void keep_best();
  Corners corners(int sample, int anchor) const;
  SampleResult with_extras(const SampleResult& listed, int sample);

  BoundHead head_;
  float threshold_;
  std::vector<std::uint8_t> class_enabled_;
  Suppression suppression_;
  std::vector<std::uint64_t> keys_;
  SampleResult result_;
  std::optional<lower::ExtrasPlan> extras_;
  std::vector<char> scratch_, output_;
  bool as_device_;
};

}  // namespace saccade::hal::host
