// The parameters of the kernels for a network's first layer. stem.cu and frame_stem.cu explain them. C++14.
#pragma once

#include "hal/backends/cuda/kernels/conv.h"
#include "hal/backends/cuda/kernels/preprocess.h"

namespace saccade {
namespace hal {
namespace cuda {

enum class StemKind { stride_1, stride_2, pooled };

constexpr int kStemThreads = kPictureThreads, kStemBlocks = 4;

/// A warp makes one strip of the output at a time.
SACCADE_PORTABLE constexpr int stem_columns(StemKind kind) { return kind == StemKind::pooled ? 8 : 16; }
SACCADE_PORTABLE constexpr int stem_rows(StemKind kind) { return kind == StemKind::pooled ? 8 : 4; }

struct StemParams {
  const uint32_t* input;  ///< A word is a pixel.
  uint32_t padding;
  unsigned height, width;
  int pad_top, pad_left;
  int output_height, output_width;  ///< After pooling, if there is any.
  Divisor strips_across, strips_down;
  int strips;  ///< Of the whole batch.
  /// Each lane's operands: [group][row of the window][8 channels][lane].
  const uint32_t* weights;
  Epilogue epilogue;
};

/// For groups of 8 * `n_tiles` channels, where that is 2 or 4. Null unless the instruction is Ampere's or
/// Xavier's for INT8.
Kernel stem_kernel(Multiply multiply, StemKind kind, int n_tiles);

/// A warp that reads frames itself has windows for so many of its 32 columns. It goes down them in turns of
/// kPictureRowsEach rows, and has none for so many of the first turn's.
constexpr int kFrameStemColumns = 30, kFrameStemLag = 2;

/// A row of the grid is one frame.
template <int Slots>
struct FrameStemParams {
  StemParams stem;  ///< With no input. Its strips are one frame's, each of `turns` turns.
  int turns;
  Normaliser normaliser;
  Source sources[Slots];
};

/// As `stem_kernel`, for a layer with only one group.
Kernel frame_stem_kernel(Multiply multiply, StemKind kind, int n_tiles, int slots);

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
