// Copies a convolution's operands to shared memory, chunk by chunk and tile after tile.
#pragma once

#include <climits>

#include "hal/backends/cuda/kernels/conv.h"
#include "hal/backends/cuda/kernels/copy.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// The first tall input row that an output row reads.
SACCADE_DEVICE int tall_row(const ConvParams& p, int output_row) {
  return output_row * p.stride_y + p.output_height.divide(output_row) * p.image_gap;
}

/// Where a tile lies.
struct TilePlace {
  int across;       ///< In tiles.
  int row, height;  ///< In the output.
  int top;          ///< In the tall input.

  SACCADE_DEVICE static int in_order(const ConvParams& p, int tile) {
    return p.backwards ? p.tiles - 1 - tile : tile;
  }

  SACCADE_DEVICE TilePlace(const ConvParams& p, int tile) {
    tile = in_order(p, tile);
    const int down = p.tiles_across.divide(tile);
    across = tile - down * p.tiles_across.value;
    row = down * p.tile_height;
    height = min(p.tile_height, p.output_rows - row);
    top = tall_row(p, row);
  }
};

/// Steps `at` through a ring of slots in shared memory.
SACCADE_DEVICE void turn(int& at, const Ring& ring) { at = at == ring.last ? ring.first : at + ring.step; }

/// A thread works out its strands once, and a warp lists the rows of each tile's patch, so that copying a
/// unit takes few instructions. They count: on Hopper no other instruction issues while `mma.sync` does, even
/// from another warp.
template <class Mul, class T>
class Loader {
 public:
  SACCADE_DEVICE Loader(const ConvParams& params, char* memory, unsigned own_warp, int own_lane)
      : p(params), shared(memory), warp(own_warp), lane(own_lane) {}

  /// The epilogue's numbers are stored group by group.
  SACCADE_DEVICE void copy_numbers() const {
    constexpr int kGroupBytes = Epilogue::kRows * T::kGroup * sizeof(float), kStep = T::kThreads * kUnit;
    const int group = blockIdx.x * T::kWarpsN, first = threadIdx.x * kUnit;
    const int groups = p.groups - group < T::kWarpsN ? p.groups - group : T::kWarpsN;
    const char* from = reinterpret_cast<const char*>(p.epilogue.numbers) + group * kGroupBytes + first;
    Copy::template run<(T::kWarpsN * kGroupBytes + kStep - 1) / kStep, kStep>(from, shared + first,
                                                                              groups * kGroupBytes - first);
  }

  /// The threads that a warp has left over repeat the last strand, so that they need not branch.
  SACCADE_DEVICE void find_strands() const {
#pragma unroll 1
    for (int first = warp * 32; first < p.strands; first += T::kThreads) {
      const int index = min(first + lane, p.strands - 1);
      const int pixel = p.pieces.divide(index), piece = (index - pixel * p.pieces.value) * kUnit;
      const int band = p.patch_columns.divide(pixel), column = pixel - band * p.patch_columns.value;
      const int row = p.column ? band : band * p.band_rows;
      strands()[first] = {column * p.column_step, piece, row,
                          row * p.row_pitch + stored_column(p, column) * p.pixel_pitch + piece};
    }
  }

  SACCADE_DEVICE bool finished() const { return tile >= p.tiles; }

  /// Comes before a chunk's copies, and need not wait for their stage to be free.
  SACCADE_DEVICE void prepare() {
    if (first_byte != 0) return;
    if (p.column)
      origin = TilePlace::in_order(p, tile) * p.tile_height;
    else
      list_rows();
    if (p.resident && tile >= gridDim.y) return;
    const int group = min(static_cast<int>(blockIdx.x) * T::kWarpsN + own_group(), p.groups - 1);
    weights_from = displace(p.weights, group * p.weight_units, kUnitBytes) + own_weights();
  }

  SACCADE_DEVICE void copy_pixels() const {
    if (p.column) return copy_column(strands()[warp * 32]);  // every warp has one turn
#pragma unroll 1
    for (int first = warp * 32; first < p.strands; first += T::kThreads) copy_band(strands()[first]);
  }

  /// Leaves some to be copied by at most `most_ticks` calls of `tick`, and returns how many.
  SACCADE_DEVICE int copy_weights(int most_ticks = 0) {
    if (p.resident && tile >= gridDim.y) return 0;
    const int steps = is_last() ? p.last_steps : p.chunk_steps;
    const int ticks = kTickSteps == 0 ? 0 : min(most_ticks, steps * kInverseTickSteps >> 12);
    weights_to = weights + own_group() * p.group_bytes + own_weights();
#pragma unroll 1
    for (int left = (steps - ticks * kTickSteps) * 2 * kUnitBytes; left > 0; left -= kTickBytes) {
      Copy::template run<kTickPieces, kWarpBytes>(weights_from, shared + weights_to, left - own_weights());
      const unsigned done = left < kTickBytes ? left : kTickBytes;
      weights_from += done, weights_to += done;
    }
    return ticks;
  }

  SACCADE_DEVICE void tick() {
    Copy::template run<kTickPieces, kWarpBytes>(weights_from, shared + weights_to, kTickBytes);
    weights_from += kTickBytes, weights_to += kTickBytes;
  }

  SACCADE_DEVICE void advance() {
    if (is_last())
      first_byte = 0, tile += gridDim.y;
    else
      first_byte += p.chunk_bytes;
    turn(patch, p.patches), turn(weights, p.weight_slots);
  }

 private:
  using Copy = typename Mul::Copy;
  /// Past the last channel, integers can be anything, since their weights are 0. A NaN or a bit would count.
  static constexpr bool kMasked = Mul::kBits || Mul::kElementBytes > 1;
  static constexpr int kBatch = 4, kWarps = T::kThreads / 32, kGroupWarps = kWarps / T::kWarpsN;
  static constexpr int kUnitBytes = T::kGroup * kUnit, kWarpBytes = 32 * kUnit;
  /// A tick comes every two steps and copies at least three, so that the last copy has landed when the chunk
  /// ends.
  static constexpr int kTickPieces = !Copy::kAsynchronous || T::kN != 8 ? kBatch : kGroupWarps == 4 ? 3 : 2;
  static constexpr int kTickBytes = kTickPieces * kGroupWarps * kWarpBytes;
  /// 0 where that is not a whole number, and there are no ticks.
  static constexpr int kTickSteps = kTickBytes % (2 * kUnitBytes) == 0 ? kTickBytes / (2 * kUnitBytes) : 0;
  static constexpr int kInverseTickSteps =
      4096 / (kTickSteps + (kTickSteps == 0)) + 1;  ///< Exact up to kListLength.

  SACCADE_DEVICE bool is_last() const { return first_byte == p.last_chunk_byte; }
  SACCADE_DEVICE int own_group() const { return T::kWarpsN == 1 ? 0 : warp / kGroupWarps; }
  SACCADE_DEVICE int own_weights() const {
    return (warp & (kGroupWarps - 1)) * kTickPieces * kWarpBytes + lane * kUnit;
  }
  /// Indexed by the warp's first strand.
  SACCADE_DEVICE Strand* strands() const { return reinterpret_cast<Strand*>(shared + p.strands_at) + lane; }
  SACCADE_DEVICE int* own_rows() const {
    return reinterpret_cast<int*>(shared + p.rows_at) + warp * p.warp_rows;
  }

  SACCADE_DEVICE void list_rows() {
    const TilePlace place(p, tile);
    const int rows = tall_row(p, place.row + place.height - 1) + p.reach_y - place.top;
    origin = place.across * p.tile_columns - p.pad_left;
    __syncwarp();
#pragma unroll 1
    for (int first = 0; first < p.warp_rows; first += 32) {
      const int row = first + lane, image = p.tall_rows.divide(place.top + row);
      const unsigned y = place.top + row - image * p.tall_rows.value - p.pad_top;
      const int source =
          (y < p.height) & (image < p.samples) ? static_cast<int>(image * p.height + y) : kPaddingRow;
      own_rows()[row] = min(source, row < rows ? INT_MAX : kUnusedRow);
    }
    __syncwarp();
  }

  /// For the input's column `x`. A unit past the last channel repeats the last one.
  SACCADE_DEVICE Gathering gathering(Strand strand, unsigned x, unsigned end, int step) const {
    const int first = first_byte + strand.piece;
    const unsigned read = min(first, (p.channel_bytes - 1) & -kUnit), pixel_bytes = p.input_units * kUnit;
    return {anew(displace(p.input + read, x, pixel_bytes)),
            p.width * pixel_bytes,
            end,
            p.padding + read,
            shared + patch + strand.place,
            step,
            max(0, min(kUnit, p.channel_bytes - first))};
  }

  SACCADE_DEVICE void copy_band(Strand strand) const {
    const unsigned x = origin + strand.column;
    Gathering g = gathering(strand, x, x < p.width ? p.samples * p.height : 0, p.row_pitch);
    const int2* pairs = reinterpret_cast<const int2*>(own_rows() + strand.row);
    int left = p.band_rows;
#pragma unroll 1
    for (; left >= 4; left -= 4, pairs += 2, g.to += 4 * g.step) {
      const int rows[] = {pairs[0].x, pairs[0].y, pairs[1].x, pairs[1].y};
      Copy::template gather<kMasked, true>(rows, g);
    }
    if (left == 0) return;
    const int rows[] = {pairs->x, pairs->y};
    Copy::template gather<kMasked, true>(rows, g);
  }

  SACCADE_DEVICE void copy_column(Strand strand) const {
    const int end = min(origin + p.tile_height, p.output_rows);
    Gathering g = gathering(strand, 0, end, p.bands * p.row_pitch);
#pragma unroll 1
    for (int first = origin; first < end; first += kBatch * p.bands, g.to += kBatch * g.step) {
      int rows[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) rows[i] = first + i * p.bands + strand.row;
      Copy::template gather<kMasked, false>(rows, g);
    }
  }

  const ConvParams& p;
  char* shared;
  unsigned warp;
  int lane;
  int tile = blockIdx.y, first_byte = 0;  ///< The latter is the chunk's, in a pixel.
  int patch = p.patches.first, weights = p.weight_slots.first;
  int origin = 0;  ///< The patch's first column in the input; or in one column, its first row.
  const char* weights_from = nullptr;  ///< This thread's next.
  int weights_to = 0;
};

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
