// Copies, and functions of one value or two. FORMULA is in terms of x and y.

INLINE floatv exponential(floatv x) { return x >= -87.f && x <= 88.f ? exact_exp(x) : exp(x); }

/// The result has the divisor's sign.
INLINE floatv modulo(floatv x, floatv y) {
  const floatv rest = fmod(x, y);
  return rest != 0.f && (rest < 0.f) != (y < 0.f) ? rest + y : rest;
}

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int count = LANES_WITHIN(at.LANE_AXIS, LANE_AXIS_SIZE);
  const floatv x = load(moved(a, at), count), y = load(moved(b, at), count);
  const floatv result = FORMULA;
  store(moved(out, at), ACTIVATE(result), count);
}
