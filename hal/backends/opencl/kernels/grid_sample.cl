// Reading images at the places that a grid gives. A work-item computes a vector of one pixel's channels.

INLINE float coordinate(Tensor place, int axis, int size) {
  const float unit = load_one(along(place, 3, axis)) + 1.f, last = size - 1;
  float at = ALIGN_CORNERS ? unit * 0.5f * last : (unit * size - 1.f) * 0.5f;
  if (CLAMPED) at = at > 0.f ? min(at, last) : 0.f;
  return NEAREST ? rint(at) : at;
}

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int count = LANES_WITHIN(at.s1, LANE_AXIS_SIZE);
  const Tensor place = moved(grid, (Position)(at.s0, at.s2, at.s3, 0, 0, 0, at.s6, 0));
  const floatv value =
      add_bilinear(0.f, 1.f, moved(in, in_image(at, 0, 0)), in.strides.s2, coordinate(place, 0, IN_WIDTH),
                   coordinate(place, 1, IN_HEIGHT), IN_WIDTH, IN_HEIGHT, count);
  store(moved(out, at), value, count);
}
