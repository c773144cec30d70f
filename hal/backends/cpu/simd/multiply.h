// The one micro-kernel: a tile of pixels by vectors of output channels, held in registers.
//
// Each arithmetic is a policy. `input` loads a word of a pixel, `weights` a vector of words, `step` adds
// their product to a sum, and `result` makes floats of that.
#pragma once

#include "hal/backends/cpu/simd/matrix.h"

namespace saccade::hal::cpu {
namespace {

/// The most pixels, dividing kTilePixels, whose sums fit. Each needs a general register too, so 12 is the
/// limit.
constexpr int tile_rows(int sums, int vectors) {
  const int most = sums / vectors;
  return most >= 12 ? 12 : most >= 8 ? 8 : most >= 6 ? 6 : most >= 4 ? 4 : most;
}

/// kRows pixels of a tile, from `first`.
template <class Policy, int kVectors, int kRows>
SACCADE_INLINE void multiply_rows(const Tile& tile, int first) {
  constexpr int kRowBytes = kVectors * sizeof(Floats);
  const char* pixels[kRows];
  decltype(Policy::start()) sums[kRows][kVectors];
#pragma GCC unroll 12
  for (int m = 0; m < kRows; ++m) {
    pixels[m] = tile.input + tile.pixels[first + m];
    asm("" : "+r"(pixels[m]));  // Or the compiler would keep the base apart, in a register that is needed.
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[m][v] = Policy::start();
  }
  const char* row = tile.weights + kRowBytes;
  const std::int32_t* run = tile.runs;
  do {
    std::int64_t at = *run;
    const std::int64_t end = at + std::int64_t{4} * tile.run_words;
    do {
      // Hides how `at` grows, or the compiler would advance every pixel's pointer rather than one index.
      asm("" : "+r"(at));
      decltype(Policy::weights(row)) weights[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) weights[v] = Policy::weights(row + v * sizeof(Floats));
#pragma GCC unroll 12
      for (int m = 0; m < kRows; ++m) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          sums[m][v] = Policy::step(sums[m][v], Policy::input(pixels[m] + at, v), weights[v]);
      }
      row += Policy::kWeighted ? kRowBytes : 0;
      at += 4;
    } while (at != end);
  } while (++run != tile.runs + tile.run_count);
  float* to = tile.sums + first * kVectors * kLanes;
  const char* start = tile.weights;
#pragma GCC unroll 12
  for (int m = 0; m < kRows; ++m) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v)
      store(to + (m * kVectors + v) * kLanes, Policy::result(sums[m][v], start + v * sizeof(Floats)));
  }
}

template <class Policy, int kVectors>
void multiply(const Tile& tile) {
  constexpr int kRows = tile_rows(Policy::kSums, kVectors), kTailRows = kRows % 4 == 0   ? 4
                                                                        : kRows % 2 == 0 ? 2
                                                                                         : kRows;
  static_assert(kTilePixels % kRows == 0 && kRows % kTailRows == 0);
  int first = 0;
  for (; tile.count - first > kRows - kTailRows; first += kRows)
    multiply_rows<Policy, kVectors, kRows>(tile, first);
  if constexpr (kRows > kTailRows)
    for (; first < tile.count; first += kTailRows) multiply_rows<Policy, kVectors, kTailRows>(tile, first);
}

template <class Policy>
Multiplier make_multiplier(const char* instruction, Word word, Stage stage) {
  constexpr int kMost = kRegisters == 32 ? 3 : 2;
  return {
      instruction, word, stage, kMost, {multiply<Policy, 1>, multiply<Policy, 2>, multiply<Policy, kMost>}};
}

struct FloatProduct {
  static constexpr int kSums = kRegisters * 3 / 4;
  static constexpr bool kWeighted = true;
  static SACCADE_INLINE Floats start() { return Floats{}; }
  static SACCADE_INLINE Floats input(const char* word, int /*vector*/) { return splat(load<float>(word)); }
  static SACCADE_INLINE Floats weights(const char* words) { return load<Floats>(words); }
  static SACCADE_INLINE Floats step(Floats sum, Floats x, Floats w) { return multiply_add(w, x, sum); }
  static SACCADE_INLINE Floats result(Floats sum, const char* /*start*/) { return sum; }
};

/// INT8 codes are staged as floats, in which sums of up to 1,024 products are exact.
struct DepthwiseProduct : FloatProduct {
  static SACCADE_INLINE Floats input(const char* words, int vector) {
    return load<Floats>(words + vector * sizeof(Floats));
  }
};

struct WindowSum : DepthwiseProduct {
  static constexpr bool kWeighted = false;
  static SACCADE_INLINE Floats weights(const char* /*words*/) { return Floats{}; }
  static SACCADE_INLINE Floats step(Floats sum, Floats x, Floats /*w*/) { return sum + x; }
};

struct WindowMaximum : WindowSum {
  static SACCADE_INLINE Floats start() { return splat(-__builtin_inff()); }
  static SACCADE_INLINE Floats step(Floats most, Floats x, Floats /*w*/) { return max(x, most); }
};

/// What the integer policies share. The row of starts takes out the 128 that unsigned codes carry.
struct IntegerProduct {
  static constexpr int kSums = kRegisters * 3 / 4;
  static constexpr bool kWeighted = true;
  static SACCADE_INLINE Ints start() { return Ints{}; }
  static SACCADE_INLINE Ints input(const char* word, int /*vector*/) {
    return splat(load<std::int32_t>(word));
  }
  static SACCADE_INLINE Ints weights(const char* words) { return load<Ints>(words); }
  static SACCADE_INLINE Floats result(Ints sum, const char* start) {
    return to_floats(sum + load<Ints>(start));
  }
};

/// Counts the signs that differ. The row of starts holds the length of the sum.
struct SignProduct : IntegerProduct {
  static constexpr int kSums = kRegisters == 32 ? 18 : 8;
  static SACCADE_INLINE Ints step(Ints sum, Ints x, Ints w) { return sum + count_bits(x ^ w); }
  static SACCADE_INLINE Floats result(Ints sum, const char* start) {
    return to_floats(load<Ints>(start) - sum - sum);
  }
};

/// Stages rows a vector at a time. `convert` gives a vector of words from the `kBytes` at an address.
template <int kBytes, class Convert>
SACCADE_INLINE void stage_vectors(const Matrix& from, const Submatrix& part, int words, char* to,
                                  Convert convert) {
  const std::int64_t step = from.row;
  const char* row = from.data + part.row * step + part.column * from.column;
  const bool dense = step == std::int64_t{words} * kBytes / kLanes;
  const std::int64_t rows = dense ? 1 : part.rows, length = std::int64_t{words} * (dense ? part.rows : 1);
  for (std::int64_t r = 0; r < rows; ++r, row += step, to += 4 * length)
    for (std::int64_t word = 0; word < length; word += kLanes)
      store(to + 4 * word, convert(row + word / kLanes * kBytes));
}

/// A Stage that copies, flipping the bits of `kFlip` in each word.
template <std::uint32_t kFlip>
void stage_words(const Matrix& from, const Submatrix& part, int words, char* to) {
  stage_vectors<sizeof(Ints)>(from, part, words, to, [](const char* at) {
    return load<Ints>(at) ^ static_cast<std::int32_t>(kFlip);
  });
}

inline void stage_floats(const Matrix& from, const Submatrix& part, int words, char* to) {
  if (!from.codes) return stage_words<0>(from, part, words, to);
  // The last strip goes first, since it may run into the next row.
  for (int first = (words - 1) / kLanes * kLanes; first >= 0; first -= kLanes) {
    const Reader<true> read(from, part, part.column + first);
    for (int row = 0, rows = part.rows; row < rows; ++row)
      store(to + (std::int64_t{row} * words + first) * 4, read(row));
  }
}

inline void stage_raw_codes(const Matrix& from, const Submatrix& part, int /*words*/, char* to) {
  const std::int64_t step = from.row;
  const char* row = from.data + part.row * step + part.column;
#pragma GCC unroll 4
  for (int rows = part.rows; rows > 0; --rows, row += step) {
#pragma GCC unroll 4
    for (int c = 0; c < kChannelGroup; c += kLanes, to += sizeof(Floats))
      store(to, to_floats(load_codes(row + c)));
  }
}

inline void stage_signs(const Matrix& from, const Submatrix& part, int words, char* to) {
  for (int first = 0; first < part.columns; first += kLanes) {
    const Reader<true> read(from, part, part.column + first);
    const unsigned valid = (1U << least(kLanes, part.columns - first)) - 1;
    for (int row = 0, rows = part.rows; row < rows; ++row) {
      char* word = to + (std::int64_t{row} * words + first / 32) * 4;
      const std::uint32_t earlier = first % 32 == 0 ? 0 : load<std::uint32_t>(word);
      store<std::uint32_t>(word, earlier | (positive_lanes(read(row)) & valid) << first % 32);
    }
  }
}

#ifdef __x86_64__
/// `pmaddwd` on codes widened to 16 bits. The quicker `pmaddubsw` saturates, so it would not be exact.
struct WideProduct : IntegerProduct {
  static SACCADE_INLINE Ints step(Ints sum, Ints x, Ints w) {
    sum = Ints(Unsigned32(sum) + Unsigned32(multiply_pairs(x, w)));
    asm("" : "+v"(sum));  // Keeps the add beside its product, so that one spare register is enough.
    return sum;
  }
  static SACCADE_INLINE Floats result(Ints sum, const char* /*start*/) { return to_floats(sum); }
};

/// For Winograd.
struct WrappingProduct : WideProduct {
  static SACCADE_INLINE Floats result(Ints sum, const char* /*start*/) { return Floats(sum); }
};

inline void stage_wide_codes(const Matrix& from, const Submatrix& part, int words, char* to) {
  stage_vectors<sizeof(Ints) / 2>(from, part, words, to, [](const char* at) { return load_wide_codes(at); });
}
#endif

}  // namespace
}  // namespace saccade::hal::cpu
