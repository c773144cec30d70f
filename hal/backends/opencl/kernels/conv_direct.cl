// The convolution for CPUs, and for GPUs whose local memory is only their cache, as a Mali's is. Each
// work-item reads its own pixels, and those of a work-group read the same weights.

kernel void KERNEL(PARAMETERS) {
  TENSORS
  const Tile tile = own_tile();
  const int first_pixel = tile.first_pixel + get_local_id(0) * ITEM_PIXELS;
  if (first_pixel >= (int)ITEMS * samples) return;

  Position pixels[ITEM_PIXELS];
  Sums sums[ITEM_PIXELS][ITEM_VECTORS];
  UNROLL
  for (int i = 0; i < ITEM_PIXELS; ++i) {
    pixels[i] = pixel_at(first_pixel + i, samples);
    UNROLL
    for (int j = 0; j < ITEM_VECTORS; ++j) sums[i][j] = 0;
  }

  int next_weights = tile.first_weights;
  NO_UNROLL
  for (uint tap = 0; tap < WINDOW_HEIGHT * WINDOW_WIDTH; ++tap) {
    Tensor cells[ITEM_PIXELS];
    UNROLL
    for (int i = 0; i < ITEM_PIXELS; ++i)
      cells[i] =
          window_cell(in, padding, pixels[i], tap / WINDOW_WIDTH, tap % WINDOW_WIDTH, tile.first_input);
    NO_UNROLL
    for (int channel = 0; channel < GROUP_INPUTS; channel += UNIT) {
      Unit a[ITEM_PIXELS];
      UNROLL
      for (int i = 0; i < ITEM_PIXELS; ++i)
        a[i] = load_unit(along_lanes(cells[i], channel), LANES_WITHIN(channel, GROUP_INPUTS));
      UNROLL
      for (int word = 0; word < WORDS; ++word) {
        Weights w[ITEM_VECTORS];
        UNROLL
        for (int j = 0; j < ITEM_VECTORS; ++j) w[j] = load_weights(weights, next_weights++);
        UNROLL
        for (int i = 0; i < ITEM_PIXELS; ++i) {
          UNROLL
          for (int j = 0; j < ITEM_VECTORS; ++j) sums[i][j] = accumulate(sums[i][j], a[i], word, w[j]);
        }
      }
    }
  }

  // A copy, so that `sums` stay in registers even where the loop below is not unrolled.
  Sums totals[ITEM_PIXELS * ITEM_VECTORS];
  UNROLL
  for (int i = 0; i < ITEM_PIXELS * ITEM_VECTORS; ++i) totals[i] = sums[i / ITEM_VECTORS][i % ITEM_VECTORS];
  UNROLL_ON_GPU
  for (int i = 0; i < ITEM_PIXELS; ++i) {
    UNROLL_ON_GPU
    for (int j = 0; j < ITEM_VECTORS; ++j)
      finish_vector(totals[i * ITEM_VECTORS + j], tile, first_pixel + i, tile.first_channel + j * LANES,
                    samples, terms, residual, out);
  }
}
