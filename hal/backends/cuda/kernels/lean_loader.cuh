// Copies a lean convolution's patches to shared memory, chunk by chunk and tile after tile.
#pragma once

#include "hal/backends/cuda/kernels/loader.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// Where a tile lies, when no padding separates the images and the tiles divide the width.
struct LeanPlace {
  int across, down;  ///< In tiles.

  SACCADE_DEVICE LeanPlace(const ConvParams& p, int tile) {
    tile = TilePlace::in_order(p, tile);
    down = p.tiles_across.divide(tile);
    across = tile - down * p.tiles_across.value;
  }

  /// The patch's first row in the tall input.
  SACCADE_DEVICE int top(const ConvParams& p) const { return down * p.tile_height * p.stride_y - p.pad_top; }
};

/// A thread copies one unit of one column of every patch, from every `bands`-th row.
template <class Copy, class T, LeanSum Sum>
class PatchLoader {
 public:
  SACCADE_DEVICE PatchLoader(const ConvParams& params, char* shared) : p(params) {
    const int pixel = p.pieces.divide(threadIdx.x), unit = threadIdx.x - pixel * p.pieces.value;
    const int band = p.patch_columns.divide(pixel), own_column = pixel - band * p.patch_columns.value;
    piece = unit * kUnit;
    column = own_column - p.pad_left;
    first_row = band < p.bands ? band : kIdle;
    to = shared + band * p.row_pitch + stored_column(p, own_column) * p.pixel_pitch + piece;
    aim();
  }

  SACCADE_DEVICE bool finished() const { return tile >= p.tiles; }

  SACCADE_DEVICE void copy_next() {
    // A unit past the last channel repeats the last one, and meets weights of 0.
    const unsigned read = min(first_byte + piece, (p.channel_bytes - 1) & -kUnit);
    Gathering g{anew(from + read), pitch, end, nullptr, to + slot, p.bands * p.row_pitch, kUnit, doubling()};
    if (kWindowed && first_row == 0) Copy::cached(p.padding + read, g.to + p.padding_row);
    int row = top + first_row, left = p.band_rows;
#pragma unroll 1
    do {
      int rows[kBatch];
#pragma unroll
      for (int& next : rows) next = row, row += p.bands;
      Copy::template gather<false, false>(rows, g);
      left -= kBatch, g.to += kBatch * g.step;
    } while (left > 0);
    turn(slot, p.patches);
    const bool last = first_byte == p.last_chunk_byte;
    first_byte = last ? 0 : first_byte + p.chunk_bytes;
    if (last) tile += gridDim.y;
    if (last || (has_parts(Sum) && p.doubled_bytes != 0)) aim();
  }

 private:
  static constexpr bool kWindowed = is_windowed(Sum);
  static constexpr int kBatch = lean_batch(kWindowed, T::kThreads, 16 * T::kWarpsM * T::kM);
  static constexpr int kIdle = 1 << 30;

  SACCADE_DEVICE int doubling() const {
    return has_parts(Sum) && first_byte - p.doubled_first < p.doubled_bytes;
  }

  SACCADE_DEVICE void aim() {
    const LeanPlace place(p, tile);
    top = place.top(p);
    end = min(top + p.patch_rows, p.input_rows);
    const unsigned x = place.across * p.tile_columns + column, pixel_bytes = p.input_units * kUnit;
    const bool inside = !kWindowed || x < p.width;
    from = inside ? displace(p.input, x, pixel_bytes)
                  : displace(p.padding, (blockIdx.y + first_row) % kPaddingCopies, p.padding_pitch);
    pitch = inside ? p.width * pixel_bytes : 0;
    if (doubling() && inside)
      from = displace(p.doubled, x / 2) - p.doubled_first, pitch = p.width / 2 * p.doubled.stride;
  }

  const ConvParams& p;
  int piece, column, first_row;
  char* to;
  int tile = blockIdx.y, first_byte = 0, slot = p.patches.first;
  int top;
  unsigned end, pitch;
  const char* from;
};

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
