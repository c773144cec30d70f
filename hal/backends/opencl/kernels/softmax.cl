// Softmax. A work-item computes one row.

/// Passes NaN on, so that an overflow upstream is still seen at the head.
INLINE float weight_of(float x) { return x == x ? exact_exp(x) : x; }

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const Tensor from = moved(in, at), to = moved(out, at);
  float peak = -INFINITY, sum = 0.f;
  for (int i = 0; i < LENGTH; ++i) peak = fmax(peak, load_one(along(from, AXIS, i)));
  for (int i = 0; i < LENGTH; ++i) sum += weight_of(load_one(along(from, AXIS, i)) - peak);
  for (int i = 0; i < LENGTH; ++i)
    store(along(to, AXIS, i), quotient(weight_of(load_one(along(from, AXIS, i)) - peak), sum), 1);
}
