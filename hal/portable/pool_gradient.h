// The definition of pooling's gradient. C++14.
#pragma once

#include "hal/portable/kinds.h"
#include "hal/portable/tensor.h"

namespace saccade {
namespace hal {

/// A call computes one output element: it gathers from every window that holds its cell.
struct PoolGradientKernel {
  ImageWalk walk;
  ImageTensor input, output, gradient;
  PoolKind kind;
  Window window;
  int pad_bottom, pad_right;

  SACCADE_PORTABLE void operator()(int64_t sample, int64_t index) const {
    const ImagePosition p = walk.locate(index);
    float sum = 0;
    for (int row = 0; row < window.height; ++row) {
      const int down = p.y + window.pad_top - row * window.dilation_y, y = down / window.stride_y;
      if (y * window.stride_y != down) continue;
      for (int column = 0; column < window.width; ++column) {
        const int across = p.x + window.pad_left - column * window.dilation_x, x = across / window.stride_x;
        if (x * window.stride_x != across || !gradient.contains(y, x)) continue;
        if (kind == PoolKind::max && !is_first_maximum(sample, p, row, column)) continue;
        const float whole = gradient.load(sample, gradient.cell({p.n, p.c, y, x}));
        sum += kind == PoolKind::max ? whole : whole / static_cast<float>(divisor(y, x));
      }
    }
    output.store(sample, output.cell(p), sum);
  }

  /// In the window of which `p` is that row and column.
  SACCADE_PORTABLE bool is_first_maximum(int64_t sample, ImagePosition p, int own_row, int own_column) const {
    const float own = input.load(sample, input.cell(p));
    for (int row = 0; row < window.height; ++row) {
      for (int column = 0; column < window.width; ++column) {
        const int y = p.y + (row - own_row) * window.dilation_y;
        const int x = p.x + (column - own_column) * window.dilation_x;
        if (!input.contains(y, x)) continue;
        const float other = input.load(sample, input.cell({p.n, p.c, y, x}));
        if (other > own || (other == own && (y < p.y || (y == p.y && x < p.x)))) return false;
      }
    }
    return true;
  }

  /// What the average at that pooled row and column divides by.
  SACCADE_PORTABLE int divisor(int pooled_y, int pooled_x) const {
    const bool padded = kind == PoolKind::average_padded;
    int rows = 0, columns = 0;
    for (int i = 0, y = pooled_y * window.stride_y - window.pad_top; i < window.height;
         ++i, y += window.dilation_y)
      rows += padded ? y < input.height + pad_bottom : y >= 0 && y < input.height;
    for (int i = 0, x = pooled_x * window.stride_x - window.pad_left; i < window.width;
         ++i, x += window.dilation_x)
      columns += padded ? x < input.width + pad_right : x >= 0 && x < input.width;
    return rows * columns;
  }
};

}  // namespace hal
}  // namespace saccade
