// Local response normalisation. A work-item computes one value.

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const Tensor own = moved(in, at);
  const int first = at.s1 - (SIZE - 1) / 2;
  float sum = 0.f;
  for (int c = max(first, 0); c < min(first + SIZE, LENGTH); ++c) {
    const float x = load_one(along(own, 1, c - at.s1));
    sum += x * x;
  }
  store(moved(out, at), load_one(own) * pow(BIAS + ALPHA_EACH * sum, -BETA), 1);
}
