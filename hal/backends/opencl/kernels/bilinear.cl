// Reading a map between its cells: hal/portable/bilinear.h.

/// `sum` + `weight` times a vector of the map at (x, y), where the cells' centres are whole numbers and there
/// are zeros beyond them. The map starts at `first`, and its rows are `row_stride` apart.
INLINE floatv add_bilinear(floatv sum, float weight, Tensor first, int row_stride, float x, float y,
                           int width, int height, int count) {
  x = x > -1.f ? min(x, (float)width) : -1.f;  // NaN is outside.
  y = y > -1.f ? min(y, (float)height) : -1.f;
  const float left = floor(x), top = floor(y), across = x - left, down = y - top;
  for (int i = 0; i < 4; ++i) {
    const int column = (int)left + i % 2, row = (int)top + i / 2;
    const float share = (i % 2 == 0 ? 1.f - across : across) * (i / 2 == 0 ? 1.f - down : down);
    if (column < 0 || column >= width || row < 0 || row >= height || share == 0.f) continue;
    Tensor cell = along(first, 3, column);
    cell.offset += row * row_stride;
    sum = fma((floatv)(weight * share), load(cell, count), sum);
  }
  return sum;
}
