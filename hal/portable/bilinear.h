// Reading a map between its cells, at places that are computed at run time. C++14.
#pragma once

#include "hal/portable/tensor.h"

namespace saccade {
namespace hal {

/// The four cells round a place, numbered row by row. One that is outside the map is cell 0, with no share.
struct Bilinear {
  int cell[4];
  float share[4];
};

/// The cells' centres are at whole coordinates. NaN is outside.
SACCADE_PORTABLE Bilinear bilinear(float x, float y, int width, int height) {
  x = clamp(x, -1.F, static_cast<float>(width));
  y = clamp(y, -1.F, static_cast<float>(height));
  const float left = floorf(x), top = floorf(y), across = x - left, down = y - top;
  Bilinear taps;
  SACCADE_UNROLL
  for (int i = 0; i < 4; ++i) {
    const int column = static_cast<int>(left) + i % 2, row = static_cast<int>(top) + i / 2;
    const bool inside = column >= 0 && column < width && row >= 0 && row < height;
    taps.cell[i] = inside ? row * width + column : 0;
    taps.share[i] = inside ? (i % 2 == 0 ? 1 - across : across) * (i / 2 == 0 ? 1 - down : down) : 0;
  }
  return taps;
}

/// A call computes one output element.
struct GridSampleKernel {
  ImageWalk walk;
  ImageTensor input, output;
  Tensor grid;
  bool nearest, clamped, align_corners;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const ImagePosition p = walk.locate(index);
    const Bilinear taps = bilinear(coordinate(sample, p, 0, input.width),
                                   coordinate(sample, p, 1, input.height), input.width, input.height);
    float sum = 0;
    SACCADE_UNROLL
    for (int i = 0; i < 4; ++i) {
      const ImagePosition from = {p.n, p.c, taps.cell[i] / input.width, taps.cell[i] % input.width};
      if (taps.share[i] != 0) sum = fmaf(taps.share[i], input.load(sample, input.cell(from)), sum);
    }
    output.store(sample, output.cell(p), sum);
  }

  SACCADE_PORTABLE float coordinate(int64_t sample, ImagePosition p, int axis, int size) const {
    const float unit = grid.load(sample, grid.cell({{p.n, p.y, p.x, axis, 0, 0}})) + 1;
    const float last = static_cast<float>(size - 1);
    float at = align_corners ? unit / 2 * last : (unit * static_cast<float>(size) - 1) / 2;
    if (clamped) at = clamp(at, 0.F, last);
    return nearest ? rintf(at) : at;
  }
};

}  // namespace hal
}  // namespace saccade
