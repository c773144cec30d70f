// The transforms of Winograd's convolutions: see hal/backends/cpu/winograd.h. Each is a transform of one
// line, applied to a patch's rows and then to its columns.
#pragma once

#include "hal/backends/cpu/simd/vector.h"

namespace saccade::hal::cpu {
namespace {

template <class Vector, int kCount>
struct Line {
  Vector at[kCount];
};

/// Calls `put(row, column, vector)` for each cell of the transform of the cells `get(row, column)`.
template <class Vector, int kIn, int kOut, Line<Vector, kOut> (*kTransform)(const Line<Vector, kIn>&),
          class Get, class Put>
SACCADE_INLINE void transform_patch(Get get, Put put) {
  Line<Vector, kIn> columns[kOut];
#pragma GCC unroll 6
  for (int y = 0; y < kIn; ++y) {
    Line<Vector, kIn> row;
#pragma GCC unroll 6
    for (int x = 0; x < kIn; ++x) row.at[x] = get(y, x);
    const Line<Vector, kOut> done = kTransform(row);
#pragma GCC unroll 6
    for (int x = 0; x < kOut; ++x) columns[x].at[y] = done.at[x];
  }
#pragma GCC unroll 6
  for (int x = 0; x < kOut; ++x) {
    const Line<Vector, kOut> done = kTransform(columns[x]);
#pragma GCC unroll 6
    for (int y = 0; y < kOut; ++y) put(y, x, done.at[y]);
  }
}

SACCADE_INLINE Line<Floats, 4> input_of_2(const Line<Floats, 4>& line) {
  const auto& d = line.at;
  return {{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}};
}

SACCADE_INLINE Line<Floats, 2> output_of_2(const Line<Floats, 4>& line) {
  const auto& m = line.at;
  return {{m[0] + m[1] + m[2], m[1] - m[2] - m[3]}};
}

/// It grows a number at most tenfold, so a patch of codes stays within 16 bits.
SACCADE_INLINE Line<Unsigned16, 6> input_of_4(const Line<Unsigned16, 6>& line) {
  const auto& d = line.at;
  const Unsigned16 even_at_1 = d[4] - (d[2] << 2), odd_at_1 = d[3] - (d[1] << 2);
  const Unsigned16 even_at_2 = d[4] - d[2], odd_at_2 = (d[3] - d[1]) << 1;
  return {{((d[0] - d[2]) << 2) + even_at_2, even_at_1 + odd_at_1, even_at_1 - odd_at_1, even_at_2 + odd_at_2,
           even_at_2 - odd_at_2, d[5] - d[3] - (odd_at_2 << 1)}};
}

/// The last sum gets here the factor of 4 for which its weight had no room.
SACCADE_INLINE Line<Unsigned32, 4> output_of_4(const Line<Unsigned32, 6>& line) {
  const auto& m = line.at;
  const Unsigned32 even_at_1 = m[1] + m[2], odd_at_1 = m[1] - m[2];
  const Unsigned32 even_at_2 = m[3] + m[4], odd_at_2 = m[3] - m[4];
  return {{m[0] + even_at_1 + even_at_2, odd_at_1 + (odd_at_2 << 1), even_at_1 + (even_at_2 << 2),
           odd_at_1 + (odd_at_2 << 3) + (m[5] << 2)}};
}

inline void transform_float_input(const char* const* pixels, int channels, char* to, std::int64_t plane) {
  for (std::size_t at = 0; at < channels * sizeof(float); at += sizeof(Floats))
    transform_patch<Floats, 4, 4, input_of_2>(
        [&](int y, int x) { return load<Floats>(pixels[4 * y + x] + at); },
        [&](int y, int x, Floats value) { store(to + (4 * y + x) * plane + at, value); });
}

inline void transform_float_output(const float* sums, std::int64_t plane, int width, float* to,
                                   std::int64_t pitch) {
  for (int c = 0; c < width; c += kLanes)
    transform_patch<Floats, 4, 2, output_of_2>(
        [&](int y, int x) { return load<Floats>(sums + (4 * y + x) * plane + c); },
        [&](int y, std::int64_t x, Floats sum) { store(to + y * pitch + x * width + c, sum); });
}

inline void transform_code_input(const char* const* pixels, int channels, char* to, std::int64_t plane) {
  for (std::int64_t c = 0; c < channels; c += std::int64_t{2} * kLanes)
    transform_patch<Unsigned16, 6, 6, input_of_4>(
        [&](int y, int x) { return Unsigned16(load_wide_codes(pixels[6 * y + x] + c)); },
        [&](int y, int x, Unsigned16 value) { store(to + (6 * y + x) * plane + 2 * c, value); });
}

/// The transform gives 576 = 9 * 64 times the sum, modulo 2^32, where 9 has an inverse.
inline void transform_code_output(const float* sums, std::int64_t plane, int width, float* to,
                                  std::int64_t pitch) {
  constexpr std::uint32_t kInverseOf9 = 0x38E38E39;
  static_assert(kInverseOf9 * 9 == 1);
  for (int c = 0; c < width; c += kLanes)
    transform_patch<Unsigned32, 6, 4, output_of_4>(
        [&](int y, int x) { return load<Unsigned32>(sums + (6 * y + x) * plane + c); },
        [&](int y, std::int64_t x, Unsigned32 scaled) {
          store(to + y * pitch + x * width + c, to_floats(Ints(scaled * kInverseOf9) >> 6));
        });
}

}  // namespace
}  // namespace saccade::hal::cpu
