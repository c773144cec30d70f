// The parameters of the FP16 kernel for 3x3 layers on GPUs without tensor cores. C++14.
#pragma once

#include "hal/backends/cuda/kernels/conv.h"

namespace saccade {
namespace hal {
namespace cuda {

/// A block makes so many filters' outputs for so many tiles of 2x2 pixels. It takes in a chunk of channels at
/// a time, as 4x4 transformed numbers for each tile.
constexpr int kWinogradThreads = 256, kWinogradFilters = 32, kWinogradTiles = 32;
constexpr int kWinogradChunk = 16, kWinogradPlaces = 16;
constexpr int kWinogradShared = kWinogradPlaces * kWinogradChunk * (kWinogradFilters + kWinogradTiles) * 2;

/// Which of a block's filters is at an index of a row of weights. A thread multiplies by eight neighbours, of
/// which four are finished in each of two rounds.
constexpr int winograd_filter(int index) { return index / 8 * 4 + index % 4 + index % 8 / 4 * 16; }

struct WinogradParams {
  Pixels input;
  unsigned height, width;
  int channels;  ///< An even number.
  int pad_top, pad_left;
  Divisor tiles_across, tiles_down;
  int tiles;                        ///< Of the whole batch.
  int output_height, output_width;  ///< Before pooling.
  bool pooled;                      ///< Each tile gives its largest.
  /// Transformed: [group of filters][pair of channels][place][channel of the pair][filter].
  const char* weights;
  Epilogue epilogue;
};

Kernel winograd_kernel();

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
