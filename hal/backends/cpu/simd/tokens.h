// The inner loops of layer norm and deformable attention.
#pragma once

#include "hal/backends/cpu/simd/matrix.h"

namespace saccade::hal::cpu {
namespace {

SACCADE_INLINE float sum_of_lanes(Floats x) {
  float sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) sum += x[lane];
  return sum;
}

inline void normalise(const Norm& norm, float* values) {
  const int count = norm.channels;
  Floats sums{}, squares{};
  store(values + count, sums);
  for (int i = 0; i < count && norm.centred; i += kLanes) sums += load<Floats>(values + i);
  const float mean = sum_of_lanes(sums) / static_cast<float>(count);
  store(values + count, splat(mean));
  for (int i = 0; i < count; i += kLanes) {
    const Floats x = load<Floats>(values + i) - mean;
    squares = multiply_add(x, x, squares);
  }
  const float gain = 1.F / __builtin_sqrtf(sum_of_lanes(squares) / static_cast<float>(count) + norm.epsilon);
  for (int i = 0; i < count; i += kLanes)
    store(values + i, multiply_add((load<Floats>(values + i) - mean) * gain, load<Floats>(norm.scale + i),
                                   load<Floats>(norm.shift + i)));
}

inline void blend(const Matrix& from, int column, int columns, const Share* shares, int count, float* to) {
  for (int done = 0; done < columns; done += kLanes) {
    const Reader<true> read(from, {0, 0, column, columns}, column + done);
    Floats sum{};
    for (int i = 0; i < count; ++i) sum = multiply_add(splat(shares[i].weight), read(shares[i].row), sum);
    store(to + done, sum);
  }
}

}  // namespace
}  // namespace saccade::hal::cpu
