// How frames reach the pre-processing kernel.
#pragma once

#include <cstdint>

#include "hal/backends/opencl/context.h"
#include "hal/device/region.h"
#include "hal/portable/pixels.h"

namespace saccade::hal::opencl {

/// `Source` in kernels/preprocess.cl: hal::Source in plain words, with offsets in place of addresses.
struct PackedSource {
  std::uint32_t start[3];
  std::int32_t pitch[3], stride[3];
  std::int32_t kind, width, height, odd_left, odd_top, chroma_rows_halved, quarter_turns;
  Placement placement;
  float ratio_x, ratio_y, luma_gain, luma_offset, red_v, green_u, green_v, blue_u;
};

/// Throws InputError unless it is a part of a frame in host memory.
void check_readable(const Slot& slot);

/// A copy in host memory, whose owner holds another on the device that kernels read instead.
Frame upload_frame(const Frame& frame, const Context& context);

/// Copies frames to the device, one at a time: its queue must read each before the next is staged.
class FrameStage {
 public:
  struct Staged {
    cl::Memory memory;
    PackedSource source;
  };

  explicit FrameStage(const Context& context) : context_(context) {}

  /// It does not wait, so the frame must outlive the queue's work. `previous` is the slot staged just before,
  /// if any: tiles and crops of one frame are copied once.
  Staged stage(const Slot& slot, const Slot* previous, const Placement& placement, cl::Queue queue);

 private:
  const Context& context_;
  Owned<cl::Memory> memory_;
  std::int64_t capacity_ = 0;
};

}  // namespace saccade::hal::opencl
