// The best KEEP values along an axis. A work-item finds the rank of one input value, and stores it if that is
// good enough.

/// The higher, the better. NaN ranks last.
INLINE float merit_of(float x) { return x == x ? (LARGEST ? x : -x) : -INFINITY; }

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int own = at.PLACE;
  const float value = load_one(moved(in, at)), merit = merit_of(value);
  Position row = at;
  row.PLACE = 0;
  int rank = 0;
  for (int i = 0; i < LENGTH && rank < KEEP; ++i) {
    const float other = merit_of(load_one(along(moved(in, row), AXIS, i)));
    rank += other > merit || (other == merit && i < own);
  }
  if (rank == KEEP) return;
  store(along(moved(out, row), AXIS, rank), value, 1);
  store(along(moved(indices, row), AXIS, rank), own, 1);
}
