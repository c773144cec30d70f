// Matrix products. A work-item sums ROWS rows by VECTORS vectors of columns, in registers.

kernel void KERNEL(PARAMETERS) {
  BEGIN_ITEM
  const int row = at.ROW, column = at.COLUMN;
  Position matrix = at;
  matrix.ROW = matrix.COLUMN = 0;

  // Rows and vectors beyond the matrix repeat its last.
  Tensor lefts[ROWS], rights[VECTORS];
  int counts[VECTORS];
  floatv sums[ROWS][VECTORS];
  UNROLL
  for (int i = 0; i < ROWS; ++i) lefts[i] = along(moved(a, matrix), ROW_AXIS, min(row + i, HEIGHT - 1));
  UNROLL
  for (int j = 0; j < VECTORS; ++j) {
    const int first = min(column + j * LANES, (WIDTH - 1) / LANES * LANES);
    rights[j] = along(moved(b, matrix), ROW_AXIS + 1, first);
    counts[j] = LANES_WITHIN(first, WIDTH);
    UNROLL
    for (int i = 0; i < ROWS; ++i) sums[i][j] = 0.f;
  }

  for (int k = 0; k < DEPTH; ++k) {
    floatv right[VECTORS];
    UNROLL
    for (int j = 0; j < VECTORS; ++j) right[j] = load(along(rights[j], ROW_AXIS, k), counts[j]);
    UNROLL
    for (int i = 0; i < ROWS; ++i) {
      const float left = load_one(along(lefts[i], ROW_AXIS + 1, k));
      UNROLL
      for (int j = 0; j < VECTORS; ++j) sums[i][j] = multiply_add(left, right[j], sums[i][j]);
    }
  }

  // A copy, so that `sums` stay in registers even where the loop below is not unrolled.
  floatv totals[ROWS * VECTORS];
  UNROLL
  for (int i = 0; i < ROWS * VECTORS; ++i) totals[i] = sums[i / VECTORS][i % VECTORS];
  UNROLL_ON_GPU
  for (int n = 0; n < ROWS * VECTORS; ++n) {
    const int i = n / VECTORS, across = n % VECTORS * LANES;
    if (row + i < HEIGHT && column + across < WIDTH)
      store(along(along(moved(out, at), ROW_AXIS, i), ROW_AXIS + 1, across), totals[n],
            LANES_WITHIN(column + across, WIDTH));
  }
}
