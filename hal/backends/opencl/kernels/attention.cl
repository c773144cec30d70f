// Attention, in one pass over the keys with a running softmax. A work-item computes RUN channels from s1 of a
// head, s4, for a query, s3. Its neighbours have the next queries, so they all read the same keys.

INLINE Tensor token(Tensor t, Position at, int number, int channel) {
  return moved(t, (Position)(0, channel, 0, number, 0, 0, at.s6, 0));
}

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const Tensor query = token(queries, at, at.s3, at.s4 * KEY_DEPTH);
  const int first_key = at.s3 / WINDOW_QUERIES * WINDOW_KEYS, channel = at.s4 * VALUE_DEPTH + at.s1;
  float peak = -FLT_MAX, total = 0.f;
  floatv sums[RUN / LANES];
  UNROLL
  for (int i = 0; i < RUN / LANES; ++i) sums[i] = 0.f;
  for (int number = first_key; number < first_key + WINDOW_KEYS; ++number) {
    const Tensor key = token(keys, at, number, at.s4 * KEY_DEPTH), value = token(values, at, number, channel);
    floatv products = 0.f;
    for (int c = 0; c < KEY_DEPTH; c += LANES)
      products = multiply_add(load(along_lanes(query, c), LANES), load(along_lanes(key, c), LANES), products);
    const float score = sum_of_lanes(products) * SCORE_SCALE;
    if (score > peak) {
      const float fade = exp(peak - score);
      peak = score;
      total *= fade;
      UNROLL
      for (int i = 0; i < RUN / LANES; ++i) sums[i] *= fade;
    }
    const float weight = exp(score - peak);
    total += weight;
    UNROLL
    for (int i = 0; i < RUN / LANES; ++i)
      sums[i] = multiply_add(weight, load(along_lanes(value, i * LANES), LANES), sums[i]);
  }
  UNROLL
  for (int i = 0; i < RUN / LANES; ++i)
    store(token(out, at, at.s3, channel + i * LANES), sums[i] / total, LANES);
}
