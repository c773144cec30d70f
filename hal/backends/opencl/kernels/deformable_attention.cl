// Deformable attention. A work-item computes a vector of one head's channels, s1, for a query, s3. The head
// is s4. `maps` holds each point's first token, height and width.

INLINE float of_query(Tensor t, Position at, int channel) {
  return load_one(moved(t, (Position)(0, channel, 0, at.s3, 0, 0, at.s6, 0)));
}

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int count = LANES_WITHIN(at.s1, DEPTH), channel = at.s4 * DEPTH + at.s1, first = at.s4 * POINTS;
  float peak = -INFINITY;
  for (int i = 0; i < POINTS; ++i) peak = fmax(peak, of_query(logits, at, first + i));
  float total = 0.f;
  floatv sum = 0.f;
  for (int i = 0; i < POINTS; ++i) {
    const float weight = exp(of_query(logits, at, first + i) - peak);
    const float x =
        fma(of_query(offsets, at, 2 * (first + i)), of_query(sizes, at, 0), of_query(centres, at, 0));
    const float y =
        fma(of_query(offsets, at, 2 * (first + i) + 1), of_query(sizes, at, 1), of_query(centres, at, 1));
    const int height = maps[3 * i + 1], width = maps[3 * i + 2];
    const Tensor map = moved(values, (Position)(0, channel, 0, maps[3 * i], 0, 0, at.s6, 0));
    sum = add_bilinear(sum, weight, map, width * values.strides.s3, fma(x, (float)width, -0.5f),
                       fma(y, (float)height, -0.5f), width, height, count);
    total += weight;
  }
  store(moved(out, (Position)(0, channel, 0, at.s3, 0, 0, at.s6, 0)), sum / total, count);
}
