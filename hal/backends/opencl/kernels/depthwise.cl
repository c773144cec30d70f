// A convolution with a group for each channel. A work-item sums a vector of channels for COLUMNS adjacent
// pixels. Its sums are short, so floats hold those of INT8 exactly.

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int count = LANES_WITHIN(at.s1, GROUPS);
  floatv sums[COLUMNS];
  UNROLL
  for (int i = 0; i < COLUMNS; ++i) sums[i] = 0.f;
  for (int row = 0; row < WINDOW_HEIGHT; ++row) {
    for (int column = 0; column < WINDOW_WIDTH; ++column) {
      const floatv weight =
          *(global const floatv*)(weights + (row * WINDOW_WIDTH + column) * WEIGHTS_ROW + at.s1);
      UNROLL
      for (int i = 0; i < COLUMNS; ++i) {
        const Position pixel = in_image(at, at.s2, at.s3 + i);
        const Tensor cell = window_cell(in, padding, pixel, row, column, at.s1);
        sums[i] = multiply_add(factors_at(cell, count), weight, sums[i]);
      }
    }
  }
  UNROLL
  for (int i = 0; i < COLUMNS; ++i)
    finish(sums[i], in_image(at, at.s2, at.s3 + i), count, terms, residual, out);
}
