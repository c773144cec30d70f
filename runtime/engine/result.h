// What an engine takes and gives for each place in a batch.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hal/device/region.h"
#include "saccade/network.h"

namespace saccade::engine {

struct Input {
  hal::Slot slot;  ///< A frame, or a region of one. Either way, boxes are in the whole frame's pixels.
  /// Whether more of this shape will follow, as from a camera or a video: see `Options::trim_padding`.
  bool from_stream = false;
};

inline std::vector<Input> inputs_of(const std::vector<Frame>& frames) {
  std::vector<Input> inputs;
  inputs.reserve(frames.size());
  for (const Frame& frame : frames) inputs.push_back({frame});
  return inputs;
}

/// Where each detection came from. Each array has an entry for each, in the same order.
struct Extras {
  enum Side : std::uint8_t { left = 1, top = 2, right = 4, bottom = 8 };

  /// The head's anchor that gave it, counted through the levels at the size of input that it ran at.
  std::vector<int> anchors;
  /// The sides on which it reaches the region's edge but not the frame's, so that the object may go on there.
  std::vector<std::uint8_t> cut_sides;
};

enum class Status {
  ok,
  overflowed,  ///< The head held an infinity or a NaN, as when FP16 overflows. There are no detections.
};

struct Result : Instances {
  Status status = Status::ok;
  std::string error;  ///< Unless `ok`: the cause and its cure.
  Extras extras;
  bool truncated = false;  ///< There were more detections than the head keeps, and these are the best.
  std::vector<FloatTensor> tensors;
};

/// For a caller that cannot go on without them. Throws Error unless the status is `ok`.
inline Instances instances_of(Result result) {
  if (result.status != Status::ok) throw Error(result.error);
  return std::move(static_cast<Instances&>(result));
}

inline Detections detections_of(Result result) { return instances_of(std::move(result)).detections; }

}  // namespace saccade::engine
