// From a Frame to what the pre-processing kernels read, and from their coordinates back to the frame's.
#pragma once

#include <cstddef>
#include <vector>

#include "hal/device/region.h"
#include "hal/portable/pixels.h"
#include "hal/program/program.h"
#include "saccade/frame.h"

namespace saccade::hal::frames {

constexpr int kMaxFrameSide = 32768;

struct PlaneSize {
  int row_bytes, rows;
};

/// Not a vector, since a batch waits while each of its frames is checked.
struct PlaneSizes {
  PlaneSize each[3];
  std::size_t count;

  const PlaneSize* begin() const { return each; }
  const PlaneSize* end() const { return each + count; }
  std::size_t size() const { return count; }
};

/// The planes that a frame of this format and size has, without their padding.
PlaneSizes plane_sizes(const Frame& frame);

/// Throws InputError unless the frame's size, planes, pitches and rotation make sense.
void check_frame(const Frame& frame);

/// As `check_frame`, and the region must be a part of the picture.
void check_slot(const Slot& slot);

/// Where a region lands in an output of `width` x `height`.
Placement place(const Region& region, int width, int height, Preprocess::Fit fit);

/// Checks the slot too.
Source make_source(const Slot& slot, const Placement& placement);

Normaliser make_normaliser(const Preprocess& preprocess);

/// The bytes that `pack_frame` needs.
std::size_t packed_size(const Frame& frame);

/// Copies a host frame's planes to `destination`, one after another. The result describes that copy as if it
/// lay at `address`, and has no owner.
Frame pack_frame(const Frame& frame, void* destination, const void* address);

}  // namespace saccade::hal::frames
