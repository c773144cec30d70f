// Loads and stores of real numbers, a vector of columns at a time. They follow hal/portable/numerics.h
// exactly.
#pragma once

#include "hal/backends/cpu/simd/vector.h"

namespace saccade::hal::cpu {
namespace {

#ifndef __AVX512BW__
SACCADE_INLINE void store_some(char* to, Floats x, int lanes) {
  for (int lane = 0; lane < kLanes - 1; ++lane)
    if (lane < lanes) store<float>(to + lane * sizeof(float), x[lane]);
}

SACCADE_INLINE void store_some_codes(char* to, Ints x, int lanes) {
  for (int lane = 0; lane < kLanes - 1; ++lane)
    if (lane < lanes) to[lane] = static_cast<char>(x[lane]);
}
#endif

/// Up to a vector's columns of a matrix, from a submatrix's first row.
class Strip {
 public:
  SACCADE_INLINE Strip(const Matrix& matrix, const Submatrix& part, int column)
      : data_(matrix.data + part.row * matrix.row + column * matrix.column),
        row_(matrix.row),
        step_(matrix.column),
        lanes_(least(kLanes, part.column + part.columns - column)),
        codes_(matrix.codes),
        adjacent_(step_ == (codes_ ? 1 : 4)) {}

 protected:
  static SACCADE_INLINE Floats entries(const Matrix& matrix, const float* table, int column) {
    if (!matrix.codes) return Floats{};
    return matrix.scale_each_column ? load<Floats>(table + column) : splat(*table);
  }

  char* data_;
  std::int64_t row_, step_;
  int lanes_;
  bool codes_, adjacent_;
};

/// Codes as floats, or floats, that are `step` bytes apart.
inline Floats gather(const char* from, std::int64_t step, int lanes, bool codes) {
  const auto element = [&](const char* at) { return codes ? load<std::int8_t>(at) : load<float>(at); };
  if (step == 0) return splat(element(from));
  float values[kLanes] = {};
  for (int lane = 0; lane < lanes; ++lane) values[lane] = element(from + lane * step);
  return load<Floats>(values);
}

/// Stores each lane's low byte, or all four.
inline void scatter(char* to, std::int64_t step, int lanes, bool codes, Ints bits) {
  for (int lane = 0; lane < lanes; ++lane, to += step) {
    if (codes) {
      *to = static_cast<char>(bits[lane]);
    } else {
      store<std::int32_t>(to, bits[lane]);
    }
  }
}

/// With `kAdjacent`, the caller knows that columns are adjacent, and the loop is free of calls.
template <bool kAdjacent>
class Reader : Strip {
 public:
  SACCADE_INLINE Reader(const Matrix& matrix, const Submatrix& part, int column)
      : Strip(matrix, part, column),
        scale_(entries(matrix, matrix.scale, column)),
        zero_point_(entries(matrix, matrix.zero_point, column)) {}

  SACCADE_INLINE Floats operator()(int row) const {
    const char* from = data_ + row * row_;
    const Floats x = !kAdjacent && !adjacent_ ? gather(from, step_, lanes_, codes_)
                     : codes_                 ? to_floats(load_codes(from))
                                              : load<Floats>(from);
    return codes_ ? (x - zero_point_) * scale_ : x;
  }

 private:
  Floats scale_, zero_point_;
};

SACCADE_INLINE Ints quantise_bits(Floats real, Floats gain, Floats offset) {
  return Ints(fused(clamp(fused(real, gain, offset), 0.F, 1.F), splat(255.F), splat(kRoundingMagic + 128.F)));
}

template <bool kAdjacent>
class Writer : Strip {
 public:
  SACCADE_INLINE Writer(const Matrix& matrix, const Submatrix& part, int column)
      : Strip(matrix, part, column),
        gain_(entries(matrix, matrix.gain, column)),
        offset_(entries(matrix, matrix.offset, column)) {}

  /// Of `source(row)`, where the caller knows that the matrix holds codes, in a whole vector of adjacent
  /// columns.
  template <class Source>
  SACCADE_INLINE void write_whole_codes(Source source, int rows) const {
    char* to = data_;
#pragma GCC unroll 2
    for (int row = 0; row < rows; ++row, to += row_)
      store_codes(to, quantise_bits(source(row), gain_, offset_));
  }

  SACCADE_INLINE void write(const Floats* values, int rows) const {
    const auto for_each_row = [&](auto put) {
      char* to = data_;
      for (int row = 0; row < rows; ++row, to += row_) put(to, values[row]);
    };
    const auto code = [&](Floats real) { return quantise_bits(real, gain_, offset_); };
    if (!kAdjacent && !adjacent_) {
      for_each_row(
          [&](char* to, Floats x) { scatter(to, step_, lanes_, codes_, codes_ ? code(x) : Ints(x)); });
    } else if (codes_ && lanes_ == kLanes) {
      for_each_row([&](char* to, Floats x) { store_codes(to, code(x)); });
    } else if (codes_) {
      for_each_row([&](char* to, Floats x) { store_some_codes(to, code(x), lanes_); });
    } else if (lanes_ == kLanes) {
      for_each_row([](char* to, Floats x) { store(to, x); });
    } else {
      for_each_row([&](char* to, Floats x) { store_some(to, x, lanes_); });
    }
  }

 private:
  Floats gain_, offset_;
};

}  // namespace
}  // namespace saccade::hal::cpu
