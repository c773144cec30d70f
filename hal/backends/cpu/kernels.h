// The seam between the `cpu` backend's planning, built for the baseline processor, and its vector kernels,
// built once for each instruction set. Only plain data and function pointers cross it.
//
// A kernel may read a whole vector past the end of a row (HostMemory::kSlack), but writes no more than it is
// asked to, except into scratch memory.
#pragma once

#include <cstdint>

#include "hal/portable/kinds.h"
#include "hal/portable/pixels.h"

namespace saccade::hal::cpu {

constexpr int kMaxLanes = 16;
/// The most vectors of output channels in a tile, and a multiple of every tile's pixels.
constexpr int kMaxTileVectors = 3;
constexpr int kTilePixels = 24;
/// Kernels that do not mix channels take so many at a time.
constexpr int kChannelGroup = 16;

/// Rows of FP32 numbers or INT8 codes. For an image, a row is a pixel and a column is a channel.
struct Matrix {
  char* data;
  std::int64_t row, column;  ///< Steps, in bytes.
  bool codes;
  /// For codes: an entry for each column, or else one for all.
  bool scale_each_column;
  const float *scale, *zero_point, *gain, *offset;
};

struct Submatrix {
  std::int64_t row;
  int rows;
  int column, columns;
};

/// Converts a submatrix's rows to what a `Multiply` reads, `words` of four bytes for each. Columns must be
/// adjacent.
using Stage = void (*)(const Matrix& from, const Submatrix& part, int words, char* to);

/// Up to kTilePixels pixels of a panel of output channels.
struct Tile {
  const char* input;
  const std::int32_t* pixels;  ///< Where each one's window starts in `input`. All kTilePixels must be valid.
  int count;
  const std::int32_t* runs;  ///< A window is runs of adjacent words. Where each starts in it, in bytes.
  int run_count, run_words;
  /// A row to start integer sums from, and then a row for each word. A row has a word for each output
  /// channel.
  const char* weights;
  float* sums;  ///< Receives a row for each pixel.
};

using Multiply = void (*)(const Tile& tile);

/// What a word of staged input holds.
enum class Word {
  real,            ///< One float.
  four_codes,      ///< Four INT8 codes, as they are.
  four_unsigned,   ///< Four codes, each with 128 added.
  two_wide_codes,  ///< Two codes of 16 bits.
  signs,           ///< 32 bits, set where the value is above 0.
};

struct Multiplier {
  const char* instruction;
  Word word;
  Stage stage;
  int most_vectors;
  Multiply by_vectors[kMaxTileVectors];
};

/// Winograd's F(size x size, 3x3): see hal/backends/cpu/winograd.h.
struct WinogradKernels {
  int size;  ///< 0 where direct convolution is as fast.
  Multiplier multiplier;
  /// Turns a patch of (size + 2)^2 pixels into a row of each of as many planes, which are `plane` bytes
  /// apart. It may write a vector past the end of a row.
  void (*transform_input)(const char* const* pixels, int channels, char* to, std::int64_t plane);
  /// Turns a row of each plane of sums into size^2 pixels. A row and a pixel have `width` floats. The planes
  /// are `plane` floats apart, and the rows of pixels `pitch`.
  void (*transform_output)(const float* sums, std::int64_t plane, int width, float* to, std::int64_t pitch);
};

/// output = activate(fmaf(sum, multiplier, bias)) + residual, as Conv defines it.
struct Epilogue {
  const float *multiplier, *bias;
  Activation activation;
  Matrix output, residual;  ///< The residual's data may be null.
  bool activate_last;
};

/// output = activate(a (op) b)
struct Map {
  enum class Op { first, add, subtract, multiply, divide, min, max, prelu, affine, hard_sigmoid, gelu };
  Op op;
  Matrix a, b, output;
  Activation activation;
  float alpha, beta;
};

/// As LayerNorm defines it.
struct Norm {
  const float *scale, *shift;
  int channels;
  float epsilon;
  bool centred;
};

/// A term of a weighted sum of rows.
struct Share {
  int row;
  float weight;
};

/// One row of the picture inside `Preprocess`'s padding.
struct PixelRow {
  /// For each component and pixel, its four samples: those of the first row in the low half.
  const std::uint32_t* samples[3];
  bool chroma_transposed;  ///< The second and third components have the first column in the low half.
  /// The second samples' shares, for the first component and for the others.
  const std::int32_t* across[2];
  int down[2];
  int width;
  bool codes;
  char* output;
};

struct Kernels {
  int lanes;
  Multiplier floats, codes, signs;
  /// These read kChannelGroup floats at each run, and do not mix them.
  Multiply depthwise, maximum, sum;
  Stage stage_raw_codes;  ///< As kChannelGroup floats, with no regard to their scales.
  /// `sums` has a row of `width` floats for each row of the submatrix.
  void (*apply_epilogue)(const Epilogue& epilogue, const Submatrix& part, const float* sums, int width);
  void (*map)(const Map& map, const Submatrix& part);
  /// Folds a submatrix's rows into `totals`, which has room for whole vectors: by `sum`, `sum_of_squares` or
  /// `max`.
  void (*fold)(const Matrix& from, const Submatrix& part, ReduceKind kind, float* totals);
  WinogradKernels winograd_floats, winograd_codes;
  /// In place. It may write four vectors past the end.
  void (*softmax)(float* values, int count);
  /// One token, in place. It may write a vector past the end.
  void (*normalise)(const Norm& norm, float* values);
  /// Sums some adjacent columns of `count` rows. It may write a vector past the end.
  void (*blend)(const Matrix& from, int column, int columns, const Share* shares, int count, float* to);
  /// Whether any value is above `floor`, or is not finite.
  bool (*any_above)(const float* values, int count, float floor);
  void (*convert_pixels)(const PixelRow& row, const Source& source, const Normaliser& normaliser);
};

// Call each only on a processor that has its instructions. An extension adds to the table of the set before
// it.
Kernels sse2_kernels();
Kernels avx2_kernels();
Multiplier avx_vnni_codes();
Kernels avx512_kernels();
Multiplier avx512_vnni_codes();
Multiplier avx512_popcount_signs();
Kernels neon_kernels();
Multiplier neon_dot_codes();

}  // namespace saccade::hal::cpu
