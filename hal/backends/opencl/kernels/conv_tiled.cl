// The convolution for GPUs with local memory. In each step a work-group multiplies STEP_UNITS units of its
// pixels and weights from one half of that memory, while those of the next step are on their way to the
// other.

#define ITEMS_ACROSS (TILE_VECTORS / ITEM_VECTORS)
#define ITEMS_DOWN (TILE_PIXELS / ITEM_PIXELS)
#define STEPS (PACKED_UNITS / STEP_UNITS)
#define STEP_WEIGHTS (STEP_UNITS * WORDS * TILE_VECTORS)

// Adjacent items fetch adjacent units of one pixel, and each keeps to the same pixels in every step.
#define FETCHED_PIXELS (GROUP_SIZE / STEP_UNITS)
#define PIXEL_FETCHES ((TILE_PIXELS + FETCHED_PIXELS - 1) / FETCHED_PIXELS)
#define WEIGHT_FETCHES ((STEP_WEIGHTS + GROUP_SIZE - 1) / GROUP_SIZE)

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void KERNEL(PARAMETERS) {
  TENSORS
  // The skew puts the units of one pixel in different banks.
  local Unit staged_units[2][STEP_UNITS][TILE_PIXELS + SKEW];
  local Weights staged_weights[2][STEP_WEIGHTS];

  const Tile tile = own_tile();
  const uint item = get_local_id(0);
  const int across = item % ITEMS_ACROSS, down = item / ITEMS_ACROSS;
  const int fetched_unit = item % STEP_UNITS, fetched_pixel = item / STEP_UNITS;

  Position pixels[PIXEL_FETCHES];
  UNROLL
  for (int i = 0; i < PIXEL_FETCHES; ++i)
    pixels[i] = pixel_at(tile.first_pixel + fetched_pixel + i * FETCHED_PIXELS, samples);

  Sums sums[ITEM_PIXELS][ITEM_VECTORS];
  UNROLL
  for (int i = 0; i < ITEM_PIXELS; ++i) {
    UNROLL
    for (int j = 0; j < ITEM_VECTORS; ++j) sums[i][j] = 0;
  }

  Unit next_units[PIXEL_FETCHES];
  Weights next_weights[WEIGHT_FETCHES];

#define FETCH(number)                                                                                        \
  {                                                                                                          \
    const uint unit = min((number)*STEP_UNITS + fetched_unit, WINDOW_HEIGHT * WINDOW_WIDTH * TAP_UNITS - 1); \
    const uint tap = unit / TAP_UNITS;                                                                       \
    const int channel = unit % TAP_UNITS * UNIT;                                                             \
    UNROLL                                                                                                   \
    for (int i = 0; i < PIXEL_FETCHES; ++i) {                                                                \
      const Tensor cell = window_cell(in, padding, pixels[i], tap / WINDOW_WIDTH, tap % WINDOW_WIDTH,        \
                                      tile.first_input + channel);                                           \
      next_units[i] = load_unit(cell, LANES_WITHIN(channel, GROUP_INPUTS));                                  \
    }                                                                                                        \
    UNROLL                                                                                                   \
    for (int i = 0; i < WEIGHT_FETCHES; ++i) {                                                               \
      const int index = item + i * GROUP_SIZE;                                                               \
      const int within = STEP_WEIGHTS % GROUP_SIZE == 0 ? index : min(index, STEP_WEIGHTS - 1);              \
      next_weights[i] = load_weights(weights, tile.first_weights + (number)*STEP_WEIGHTS + within);          \
    }                                                                                                        \
  }

  FETCH(0)
  for (int number = 0; number < STEPS; ++number) {
    const int side = number % 2;
    UNROLL
    for (int i = 0; i < PIXEL_FETCHES; ++i) {
      const int pixel = fetched_pixel + i * FETCHED_PIXELS;
      if (TILE_PIXELS % FETCHED_PIXELS == 0 || pixel < TILE_PIXELS)
        staged_units[side][fetched_unit][pixel] = next_units[i];
    }
    UNROLL
    for (int i = 0; i < WEIGHT_FETCHES; ++i) {
      const int index = item + i * GROUP_SIZE;
      if (STEP_WEIGHTS % GROUP_SIZE == 0 || index < STEP_WEIGHTS)
        staged_weights[side][index] = next_weights[i];
    }
    // One is enough: this half is next written two steps on, after every item has passed the barrier between.
    barrier(CLK_LOCAL_MEM_FENCE);
    if (number + 1 < STEPS) FETCH(number + 1)

    UNROLL
    for (int unit = 0; unit < STEP_UNITS; ++unit) {
      Unit a[ITEM_PIXELS];
      UNROLL
      for (int i = 0; i < ITEM_PIXELS; ++i) a[i] = staged_units[side][unit][down + i * ITEMS_DOWN];
      UNROLL
      for (int word = 0; word < WORDS; ++word) {
        UNROLL
        for (int j = 0; j < ITEM_VECTORS; ++j) {
          const Weights w =
              staged_weights[side][(unit * WORDS + word) * TILE_VECTORS + across + j * ITEMS_ACROSS];
          UNROLL
          for (int i = 0; i < ITEM_PIXELS; ++i) sums[i][j] = accumulate(sums[i][j], a[i], word, w);
        }
      }
    }
  }

  UNROLL
  for (int i = 0; i < ITEM_PIXELS; ++i) {
    UNROLL
    for (int j = 0; j < ITEM_VECTORS; ++j)
      finish_vector(sums[i][j], tile, tile.first_pixel + down + i * ITEMS_DOWN,
                    tile.first_channel + (across + j * ITEMS_ACROSS) * LANES, samples, terms, residual, out);
  }
}
