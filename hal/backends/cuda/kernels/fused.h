// The parameters of the kernel that runs several INT8 convolutions. fused.cu explains the method. C++14.
#pragma once

#include "hal/backends/cuda/kernels/conv.h"

namespace saccade {
namespace hal {
namespace cuda {

constexpr int kMostStages = 8, kMostLoads = 6;

/// A kernel's item size is 1, 2 or 4. Larger items take fewer instructions, and smaller ones spread a small
/// tile over more warps. Two blocks of the most threads fit in a multiprocessor's registers, or with items of
/// 2, three.
SACCADE_PORTABLE constexpr int fused_threads(int item_size) { return item_size == 1 ? 512 : 256; }
SACCADE_PORTABLE constexpr int fused_blocks(int item_size) { return item_size == 2 ? 3 : 2; }

/// Shared memory begins with so many bytes that are written and never read.
constexpr int kScratchBytes = 128;

/// The rectangle of an image that a block needs for its tile. It may reach outside the image.
struct Area {
  int step_y, step_x;  ///< From one tile to the next. A tile owns so many rows and columns.
  int top, left;       ///< How far the rectangle begins ahead of what the tile owns.
  int rows, columns;
  unsigned height, width;  ///< Of the image.
};

/// Pixels in shared memory, in bytes.
struct SharedPixels {
  int at;  ///< Of the first; negative where there are none.
  int pitch, row_pitch;

  SACCADE_PORTABLE int of(int y, int x) const { return at + y * row_pitch + x * pitch; }
};

/// Copies some channels of an area to shared memory. Narrow pixels are copied as if each unit were one.
struct FusedLoad {
  Area area;
  Pixels from;
  const char* padding;  ///< One pixel of what the outside of the image reads as.
  SharedPixels to;
  Divisor units;      ///< Of a pixel.
  Divisor row_units;  ///< A thread copies one of these from every `bands`-th row.
  int bands;
};

/// An entry of `FusedStage::offsets` is (row << kOffsetRowShift) + bytes along the row.
constexpr int kOffsetRowShift = 20;

/// One convolution over an area. A warp takes an item at a time: 32 channels of 16 pixels for each of the
/// item size, or where the stage is thin, 16 channels of twice as many.
struct FusedStage {
  Area area;
  Divisor columns;
  Divisor groups;  ///< Of an item's channels.
  int items;
  bool thin;
  bool narrow;  ///< The input's pixels are single words.

  SharedPixels input;  ///< What each pixel's window begins with.
  int tap_row_pitch;
  int group_bytes;  ///< From one group's input channels to the next one's; 0 unless it is depthwise.
  int steps;        ///< Of 32 bytes, in a sum.
  /// Of each word of a step, from the window's start: [step, and one spare][word of a unit][unit].
  const int* offsets;
  /// Each lane's operands: [group][step][pair of 8 channels][lane][16 bytes], and one spare step.
  const char* weights;

  SharedPixels output, residual;
  const char* padding;    ///< What `output` holds outside the image.
  uint32_t stored_units;  ///< A bit for each unit of INT8 channels that goes to global memory too.
  Epilogue epilogue;
};

struct FusedParams {
  int load_count, stage_count;
  bool backwards;  ///< The last image comes first.

  /// With a gate, the first load and the first stage find the tile's live cells, and a block that has none
  /// ends there. Stages with FP32 outputs then store only the live cells.
  uint8_t* live;  ///< Null; or a byte for each cell of the batch.
  float floor;

  /// The stages' constants lie together, with those after a gate last. Blocks read them through L1, and begin
  /// by asking for them all at once.
  const char* constants;
  int early_bytes, bytes;
  int first_blocks;  ///< Later blocks than these find them there.

  FusedLoad loads[kMostLoads];
  FusedStage stages[kMostStages];
};

/// Null unless the instruction is one of the tensor cores' for INT8.
Kernel fused_kernel(Multiply multiply, int item_size);

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
