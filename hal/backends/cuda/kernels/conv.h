// The convolution kernel's parameters and variants. conv.cuh explains the method. C++14.
#pragma once

#include <vector>

#include "hal/backends/cuda/kernels/common.h"

namespace saccade {
namespace hal {
namespace cuda {

constexpr int kMostChunkUnits = 32;

/// What one thread copies of every patch: one unit of one column, in some rows.
struct alignas(16) Strand {
  int column;  ///< In input pixels, from the patch's first.
  int piece;   ///< In bytes, from the chunk's start.
  int row;     ///< The first.
  int place;   ///< Of that row's unit in the patch, in bytes.
};

/// Which variants have the code for narrow pixels: those of four elements, several of which fill a unit.
SACCADE_PORTABLE constexpr bool takes_narrow(int warps_k, int n_tiles) {
  return warps_k == 1 && n_tiles <= 4;
}

/// Which variants of the instructions that use `ldmatrix` can take their steps' offsets from
/// `ConvParams::list`.
SACCADE_PORTABLE constexpr bool takes_list(int warps_k, int m_tiles, int n_tiles) {
  return warps_k == 1 && m_tiles * n_tiles >= 16;
}
constexpr int kListLength = 64;

/// The sums that the lean kernels take. Each has the value of the steps that a warp takes in one part of it.
/// Those that are short have just the one part.
enum class LeanSum { none = 0, short_1x1 = 1, of_1x1 = 2, odd_1x1 = 3, short_3x3 = 5, of_3x3 = 9 };
SACCADE_PORTABLE constexpr int steps_of(LeanSum sum) { return static_cast<int>(sum); }
SACCADE_PORTABLE constexpr bool is_windowed(LeanSum sum) { return sum >= LeanSum::short_3x3; }
SACCADE_PORTABLE constexpr bool has_parts(LeanSum sum) {
  return sum == LeanSum::of_1x1 || sum == LeanSum::of_3x3;
}

/// Whether a lean variant needs whole groups of channels. In the others, the last may lack some units.
SACCADE_PORTABLE constexpr bool lean_fills_groups(int n_tiles) { return n_tiles != 4 && n_tiles != 8; }

/// Which lean variants can pool, and how many rows their threads copy at a time.
SACCADE_PORTABLE constexpr bool lean_pools(int warps_k, int m_tiles) {
  return warps_k == 1 && m_tiles % 2 == 0;
}
/// Of those, the ones with registers to store the unpooled output too.
SACCADE_PORTABLE constexpr bool lean_keeps_unpooled(LeanSum sum, int m_tiles, int n_tiles) {
  return has_parts(sum) && m_tiles * n_tiles <= 16;
}
SACCADE_PORTABLE constexpr int lean_batch(bool windowed, int threads, int pixels) {
  return !windowed ? 4 : pixels > threads ? 6 : 3;
}
/// Of a pixel of padding, so that the lean kernels' blocks do not all ask one slice of L2 for it.
constexpr int kPaddingCopies = 16;
constexpr int padding_pitch(int channel_bytes) {
  return (channel_bytes / 128 + 1) * 128 + kMostChunkUnits * kUnit;
}

/// A tail is computed for so many filters at a time. Each such group has its numbers, and then its weights.
constexpr int kTailGroup = 32, kTailNumbersBytes = Epilogue::kRows * kTailGroup * 4;
SACCADE_PORTABLE constexpr int tail_group_bytes(int inputs) {
  return kTailNumbersBytes + kTailGroup * inputs;
}

/// Slots in shared memory that are used in turn, as byte offsets.
struct Ring {
  int first, last, step;
};

constexpr Ring make_ring(int first, int count, int bytes) {
  return {first, first + (count - 1) * bytes, bytes};
}

struct ConvParams {
  // The input. "Tall" rows count through the whole batch, with each image's padding between it and the next.
  // A 1x1 window at stride 1 sees the batch as one column. Narrow pixels are copied as if each unit were one.
  const char* input;
  unsigned input_units;  ///< From one pixel to the next.
  const char* padding;   ///< One pixel of what the padding reads as.
  int samples;
  unsigned height, width;
  int channel_bytes;
  int narrow_bytes;   ///< The channels of a narrow pixel; otherwise 0.
  Divisor tall_rows;  ///< For each image.
  int pad_top, pad_left;
  bool column;  ///< The batch is seen as one column.

  // The output, after pooling if there is any, and its tiles.
  Divisor output_height;
  int output_width, output_rows;  ///< The rows are those of the whole batch.
  int output_bytes;               ///< Of an element.
  int stride_y;                   ///< Input rows for each output row.
  int reach_y;                    ///< The input rows that one output row reads.
  int image_gap;                  ///< tall_rows - output_height * stride_y
  Divisor tile_width, tiles_across;
  int tile_height, tiles;
  int tile_columns;  ///< Input columns from one tile to the next.
  bool backwards;    ///< The last tile comes first.

  // A patch in shared memory: one chunk of the channels of every input pixel that a tile reads.
  Divisor patch_columns;
  int patch_rows;   ///< The most that it can have.
  int column_step;  ///< Input pixels between the patch's columns.
  int odd_columns;  ///< When not 0, odd columns are stored apart, from this place in the row.
  int pixel_pitch, row_pitch;
  int lead;        ///< The bytes of a row before the first narrow pixel that is read.
  int tile_pitch;  ///< Bytes between what neighbouring output pixels read.
  int pool_pitch;  ///< When not 0, 2x2 max-pooling is fused, and this is the step to the right-hand pixel.
  Divisor pieces;  ///< The units of a chunk.
  /// The patch's rows are cut into bands, and a strand has the rows of one: an even number of neighbours, or
  /// in one column, every `bands`-th.
  int bands, band_rows;
  int strands;
  int warp_rows;  ///< The room in a warp's list of rows, which is a multiple of 32.

  // The sum, in steps of two units. Its units run through a chunk's channels and, within each, the window;
  // the channels go in pairs of units where there is an even number of them.
  const char* weights;  ///< [group of a warp's width][unit][channel of the group][16 bytes]
  int groups, weight_units;
  Divisor window_width, taps;
  int dilation_y, dilation_x;  ///< The latter in the patch's columns.
  int chunks, chunk_steps, last_steps;
  int chunk_bytes, last_chunk_byte;  ///< In a pixel: a chunk's length, and where the last one begins.
  bool paired;
  int terms;   ///< For 1-bit sums.
  Span ahead;  ///< The next kernel's weights.

  // Byte offsets in shared memory, which begins with the epilogue's numbers.
  int offsets_at, strands_at, rows_at, sums_at;
  Ring patches, weight_slots;
  int group_bytes;  ///< Of one group in a slot of weights.
  int stages;
  bool resident;  ///< The weights of every chunk stay in shared memory.

  bool listed;  ///< The steps' offsets are in `list`.
  bool brief;   ///< The next kernel may start at once, since its blocks will not wait long.

  // Only for the lean kernels.
  int input_rows;
  int parts, chunk_parts;  ///< Of the whole sum, and of a chunk.
  int padding_row;         ///< Its place in the patch.
  int padding_pitch;       ///< Between the copies at `padding`.
  /// Some whole chunks of the channels may come from `doubled`, which has half the rows and columns.
  unsigned doubled_first, doubled_bytes;
  Pixels doubled;
  /// Where this is not null, the epilogue's output is the layer's own, and the pool's goes here.
  Pixels pooled;
  Divisor pooled_width;

  Epilogue epilogue;

  /// Only for the kernels with a tail: a 1x1 layer that takes the codes while they are in registers. The
  /// first epilogue's output is null where nothing else reads it.
  Epilogue tail;
  int tail_groups;
  int tail_at;  ///< In shared memory, of what `tail.numbers` points at: see `tail_group_bytes`.

  /// The offset of each step, or of each unit where pixels are narrow. Coming from here they stay in the
  /// warp's own registers, and the loads add them to each thread's rows for nothing.
  int list[kListLength];
};

/// Where a column of the patch is stored in its row, in pixels.
SACCADE_PORTABLE int stored_column(const ConvParams& p, int column) {
  return p.odd_columns == 0 ? column : (column >> 1) + (column & 1) * p.odd_columns;
}

/// Of a unit of a chunk's sum, from a pixel's place in the patch.
SACCADE_PORTABLE int unit_offset(const ConvParams& p, int unit) {
  const int index = p.paired ? unit >> 1 : unit, outer = p.taps.divide(index),
            tap = index - outer * p.taps.value;
  const int channel = p.paired ? 2 * outer + (unit & 1) : outer;
  const int y = p.window_width.divide(tap), x = (tap - y * p.window_width.value) * p.dilation_x;
  const int offset = y * p.dilation_y * p.row_pitch + stored_column(p, x) * p.pixel_pitch + channel * kUnit;
  // A last unit that only evens out the count has weights of zero, and may read anything finite.
  return p.lead + (channel < p.pieces.value ? offset : 0);
}

/// The instruction that multiplies.
enum class Multiply {
  int8_m16n8k32,
  int8_m8n8k16,
  int8_wmma,
  int8_dp4a,
  fp16_m16n8k16,
  fp16_m16n8k8,
  fp16_m8n8k4,
  fp16_half2,
  fp32_fma,
  bits_m16n8k256,
  bits_m8n8k128,
  bits_popcount,
};

/// A block has warps_m x warps_n x warps_k warps, each of which sums 16 * m_tiles pixels x 8 * n_tiles
/// channels.
struct ConvVariant {
  Kernel kernel;
  int warps_m, warps_n, warps_k, m_tiles, n_tiles;
  int blocks;  ///< So many fit in a multiprocessor's registers.
  LeanSum lean = LeanSum::none;
  Kernel smooth_kernel = kernel;  ///< For SiLU and mish.
  bool logits = false;  ///< It is only for a head's last layer, which has no activation and gives FP32.
  bool tailed = false;  ///< It is only for a layer with a tail.

  int threads() const { return 32 * warps_m * warps_n * warps_k; }
  int pixels() const { return 16 * warps_m * m_tiles; }
  int channels() const { return 8 * warps_n * n_tiles; }
};

using ConvVariants = std::vector<ConvVariant>;

inline ConvVariants joined(std::initializer_list<ConvVariants> lists) {
  ConvVariants all;
  for (const ConvVariants& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// One of these is in each conv_*.cu and lean_*.cu, so that they compile side by side.
ConvVariants int8_m16n8k32_large_kernels();
ConvVariants int8_m16n8k32_small_kernels();
ConvVariants int8_m16n8k32_lean_3x3_kernels();
ConvVariants int8_m16n8k32_lean_1x1_kernels();
ConvVariants int8_m16n8k32_lean_small_kernels();
ConvVariants int8_m16n8k32_lean_short_kernels();
ConvVariants int8_m16n8k32_lean_logits_kernels();
ConvVariants int8_m16n8k32_lean_tailed_kernels();
ConvVariants int8_wmma_lean_kernels();
ConvVariants fp16_m16n8k16_kernels();
ConvVariants turing_kernels(Multiply multiply);
ConvVariants xavier_kernels(Multiply multiply);
ConvVariants scalar_kernels(Multiply multiply);
ConvVariants bit_kernels(Multiply multiply);

/// Sets its `int*` to 1 unless `wmma` lays fragments out as the int8_wmma kernels assume. One warp.
Kernel wmma_layout_kernel();

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
