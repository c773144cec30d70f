// Sums, means and extremes. A work-item computes a vector of outputs. LOCATE_REDUCED counts through the COUNT
// cells of each.

#define RUN 1024  // Summed in runs, so that a million elements lose no more digits than a thousand.

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int count = LANES_WITHIN(at.LANE_AXIS, LANE_AXIS_SIZE);
  const Tensor first = moved(in, at);
#if SUMS
  floatv result = 0.f;
  for (uint start = 0; start < COUNT; start += RUN) {
    floatv run = 0.f;
    for (uint i = start; i < min(start + RUN, (uint)COUNT); ++i) {
      const floatv x = load(moved(first, LOCATE_REDUCED(i)), count);
      run += SQUARES ? x * x : x;
    }
    result += run;
  }
  if (MEAN) result = quotient(result, (float)COUNT);
#else
  floatv best = LARGEST ? -INFINITY : INFINITY, place = 0.f;
  for (uint i = 0; i < COUNT; ++i) {
    const floatv x = load(moved(first, LOCATE_REDUCED(i)), count);
    const intv better = LARGEST ? x > best : x < best;
    best = better ? x : best;
    place = better ? (floatv)(float)i : place;
  }
  const floatv result = GIVES_INDEX ? place : best;
#endif
  store(moved(out, at), result, count);
}
