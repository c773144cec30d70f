// Layer normalisation. A work-item computes one token.

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const Tensor from = moved(in, at), to = moved(out, at);
  floatv sums = 0.f, squares = 0.f;
  for (int c = 0; CENTRED && c < CHANNELS; c += LANES) sums += load(along_lanes(from, c), LANES);
  const float mean = sum_of_lanes(sums) / CHANNELS;
  for (int c = 0; c < CHANNELS; c += LANES) {
    const floatv x = load(along_lanes(from, c), LANES) - mean;
    squares = multiply_add(x, x, squares);
  }
  const float gain = rsqrt(sum_of_lanes(squares) / CHANNELS + EPSILON);
  for (int c = 0; c < CHANNELS; c += LANES) {
    const floatv normal = (load(along_lanes(from, c), LANES) - mean) * gain;
    store(along_lanes(to, c), multiply_add(normal, READ_CHANNELS(scale + c), READ_CHANNELS(shift + c)),
          LANES);
  }
}
