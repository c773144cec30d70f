// Nearest and bilinear resizing. A work-item computes a vector of one pixel's channels.

INLINE floatv along_row(Tensor cell, float across, int count) {
  const floatv left = load(cell, count);
  return across == 0.f ? left : fma(load(along(cell, 3, 1), count) - left, (floatv)across, left);
}

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int count = LANES_WITHIN(at.s1, LANE_AXIS_SIZE);
  const int y = source_y[at.s2], x = source_x[at.s3];
  const float down = source_y[at.s2] - y, across = source_x[at.s3] - x;
  const Tensor cell = moved(in, in_image(at, y, x));
  floatv value = along_row(cell, across, count);
  if (down > 0.f) value = fma(along_row(along(cell, 2, 1), across, count) - value, (floatv)down, value);
  store(moved(out, at), value, count);
}
