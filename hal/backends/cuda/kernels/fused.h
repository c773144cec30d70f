// The parameters of the kernel that runs several INT8 convolutions. fused.cu explains the method. C++14.
#pragma once

#include "hal/backends/cuda/kernels/conv.h"

namespace saccade {
namespace hal {
namespace cuda {

constexpr int kMostStages = 8, kMostLoads = 6;

/// So many threads fill a multiprocessor's registers. A block has a power of two of warps.
constexpr int kFusedThreads = 512;

/// A warp finishes a slab at a time: 16 pixels of 32 channels, or where the stage is thin, 32 of 16.
SACCADE_PORTABLE constexpr int slab_pixels(bool thin) { return thin ? 32 : 16; }

/// The weights of a sum with at most so many steps stay in registers, for slab after slab.
SACCADE_PORTABLE constexpr int resident_steps(bool thin) { return thin ? 5 : 4; }

/// Those of a longer sum pass by once, for at most so many pixels.
constexpr int kStreamedPixels = 64;

/// Shared memory begins with so many bytes that are written and never read.
constexpr int kScratchBytes = 128;

/// With a gate there follow the number of the tile's live cells, a byte for each cell, and a list of the
/// live.
constexpr int kLiveCountAt = kScratchBytes, kLiveFlagsAt = kLiveCountAt + 4;
SACCADE_PORTABLE constexpr int live_list_at(int cells) { return kLiveFlagsAt + (cells + 1) / 2 * 2; }
SACCADE_PORTABLE constexpr int live_list_end(int cells) { return live_list_at(cells) + 2 * cells; }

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

/// The same by an area's cells, which are its pixels counted row after row.
struct SharedCells {
  int at;  ///< Negative where there are none.
  int pitch;
  int gap;  ///< From the end of the area's row to the start of its next.

  SACCADE_PORTABLE int of(int cell, int y) const { return at + cell * pitch + y * gap; }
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
  int doubling;  ///< 1 where `from` has half the area's rows and columns, and `area` has its size; else 0.
};

/// A thread copies so many rows at a time.
constexpr int kCopiedAtOnce = 4;

/// The warps that do a load. They count on round the block.
struct WarpRange {
  uint16_t first, count;
};

/// From the start of a window.
struct alignas(8) TapOffset {
  int rows, bytes;
};
/// A step has an offset for each quarter of its bytes, or where it is loaded by units, for each of the two.
constexpr int kStepEntries = 4, kSpareSteps = 2;

/// A cell's row is found by a multiply and this shift.
constexpr int kRowShift = 22;

/// One convolution over an area. A warp takes an item at a time: `span` cells of a group of channels.
struct FusedStage {
  Area area;
  int cells;
  uint32_t row_multiplier;  ///< 2^kRowShift / columns, rounded up.
  Divisor groups;
  int span, items;
  int steps;  ///< Of 32 bytes, in a sum.
  bool thin;
  bool paired;  ///< The two units of each step are neighbours.
  bool narrow;  ///< The input's pixels are single words.
  bool padded;  ///< A later window reads `output` outside the image.

  SharedCells input;  ///< What each pixel's window begins with.
  int tap_row_pitch;
  int group_bytes;           ///< From one group's input channels to the next one's; 0 unless it is depthwise.
  const TapOffset* offsets;  ///< [step, and the spare ones][entry].
  /// Each lane's operands: [group][step][pair of 8 channels][lane][16 bytes], and one spare step.
  const char* weights;

  SharedCells output, residual;
  uint32_t stored_units;  ///< A bit for each unit of INT8 channels that goes to global memory too.
  const char* padding;    ///< What `output` holds outside the image.
  Epilogue epilogue;
};

struct FusedParams {
  int load_count, stage_count;
  bool backwards;  ///< The last image comes first.

  /// With a gate, the first load and the first stage find the tile's live cells, and a block that has none
  /// ends there. Stages with FP32 outputs then compute only the live cells.
  uint8_t* live;  ///< Null; or a byte for each cell of the batch.
  float floor;

  /// The stages' constants lie together, with those after a gate last. Blocks read them through L1, and begin
  /// by asking for them all at once.
  const char* constants;
  int early_bytes, bytes;
  int first_blocks;  ///< Later blocks than these find them there.
  Span ahead;        ///< The next kernel's weights.

  WarpRange load_warps[kMostLoads];
  FusedLoad loads[kMostLoads];
  FusedStage stages[kMostStages];
};

/// What a chain's stages give. The usual chains have kernels of their own, since on Hopper code beyond a
/// kernel's first 64 KB is slow to arrive.
enum class FusedKind { silu, logits, silu_and_logits, any };

/// Null unless the instruction is one of the tensor cores' for INT8.
Kernel fused_kernel(Multiply multiply, FusedKind kind);

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
