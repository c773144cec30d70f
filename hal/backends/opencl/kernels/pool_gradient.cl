// The gradient of pooling: hal/portable/pool_gradient.h. A work-item computes a vector of one pixel's
// channels.

/// The lanes in which `at` holds the first maximum of the window of which it is that row and column.
INLINE intv is_first_maximum(Tensor in, Position at, int own_row, int own_column, int count) {
  const floatv own = load(moved(in, at), count);
  intv beaten = 0;
  for (int row = 0; row < WINDOW_HEIGHT; ++row) {
    for (int column = 0; column < WINDOW_WIDTH; ++column) {
      const int y = at.s2 + (row - own_row) * DILATION_Y, x = at.s3 + (column - own_column) * DILATION_X;
      if ((uint)y >= IN_HEIGHT || (uint)x >= IN_WIDTH) continue;
      const floatv other = load(moved(in, in_image(at, y, x)), count);
      beaten |= y < at.s2 || (y == at.s2 && x < at.s3) ? other >= own : other > own;
    }
  }
  return beaten == 0;
}

INLINE int divisor(int pooled_y, int pooled_x) {
  int rows = 0, columns = 0;
  for (int i = 0, y = pooled_y * STRIDE_Y - PAD_TOP; i < WINDOW_HEIGHT; ++i, y += DILATION_Y)
    rows += COUNTS_PADDING ? y < IN_HEIGHT + PAD_BOTTOM : (uint)y < IN_HEIGHT;
  for (int i = 0, x = pooled_x * STRIDE_X - PAD_LEFT; i < WINDOW_WIDTH; ++i, x += DILATION_X)
    columns += COUNTS_PADDING ? x < IN_WIDTH + PAD_RIGHT : (uint)x < IN_WIDTH;
  return rows * columns;
}

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int count = LANES_WITHIN(at.s1, LANE_AXIS_SIZE);
  floatv sum = 0.f;
  for (int row = 0; row < WINDOW_HEIGHT; ++row) {
    for (int column = 0; column < WINDOW_WIDTH; ++column) {
      const int down = at.s2 + PAD_TOP - row * DILATION_Y, across = at.s3 + PAD_LEFT - column * DILATION_X;
      const int y = down / STRIDE_Y, x = across / STRIDE_X;
      if (y * STRIDE_Y != down || x * STRIDE_X != across || (uint)y >= POOLED_HEIGHT ||
          (uint)x >= POOLED_WIDTH)
        continue;
      const floatv whole = load(moved(gradient, in_image(at, y, x)), count);
      if (AVERAGE)
        sum += whole / (float)divisor(y, x);
      else
        sum += is_first_maximum(in, at, row, column, count) ? whole : (floatv)0.f;
    }
  }
  store(moved(out, at), sum, count);
}
