// Max and average pooling. A work-item computes a vector of one pixel's channels.

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int count = LANES_WITHIN(at.s1, LANE_AXIS_SIZE);
  floatv result = 0.f;
  int inside = 0, padded = 0;
  for (int row = 0; row < WINDOW_HEIGHT; ++row) {
    for (int column = 0; column < WINDOW_WIDTH; ++column) {
      const int y = at.s2 * STRIDE_Y - PAD_TOP + row * DILATION_Y;
      const int x = at.s3 * STRIDE_X - PAD_LEFT + column * DILATION_X;
      padded += y < IN_HEIGHT + PAD_BOTTOM && x < IN_WIDTH + PAD_RIGHT;
      if ((uint)y >= IN_HEIGHT || (uint)x >= IN_WIDTH) continue;
      const floatv value = load(moved(in, in_image(at, y, x)), count);
      if (AVERAGE)
        result += value;
      else
        result = inside == 0 ? value : value > result ? value : result;
      ++inside;
    }
  }
  if (AVERAGE && inside > 0) result = quotient(result, (float)(COUNTS_PADDING ? padded : inside));
  store(moved(out, at), result, count);
}
