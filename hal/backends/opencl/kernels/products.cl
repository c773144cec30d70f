// A convolution as a matrix product: pixels by output channels, summed over taps and input channels.
//
// A work-group computes TILE_PIXELS x TILE_CHANNELS of it, and a work-item ITEM_PIXELS x ITEM_VECTORS
// vectors. The sum advances by a Unit: the UNIT input channels that are loaded together. For each tile of
// channels the weights are packed as [tap][unit][WORDS][vector], with zeros wherever a tile or a unit
// overhangs.

#define TILE_VECTORS (TILE_CHANNELS / LANES)
#define TAP_UNITS ((GROUP_INPUTS + UNIT - 1) / UNIT)
#define CHANNEL_TILES ((GROUP_OUTPUTS + TILE_CHANNELS - 1) / TILE_CHANNELS)

#if ARITHMETIC_IS_FLOATING

#define WORDS UNIT
typedef floatv Sums;
typedef floatv Weights;

INLINE Weights load_weights(global const char* weights, int index) {
  if (HALF_WEIGHTS) return READ_HALVES((global const half*)weights + index * LANES);
  return ((global const floatv*)weights)[index];
}

#if UNIT == 1
typedef float Unit;
INLINE Unit load_unit(Tensor cell, int count) { return load_one(cell); }
INLINE Sums accumulate(Sums sums, Unit a, int word, Weights w) { return multiply_add(a, w, sums); }
#else
typedef float4 Unit;
INLINE Unit load_unit(Tensor cell, int count) {
  // A lane that was not read may dequantise to anything, but its weights are zeros.
  return load(cell, count);
}
INLINE Sums accumulate(Sums sums, Unit a, int word, Weights w) {
  return multiply_add(word == 0 ? a.x : word == 1 ? a.y : word == 2 ? a.z : a.w, w, sums);
}
#endif

#else

#define WORDS 1
typedef intv Sums;
typedef intv Weights;
typedef int Unit;

#if UNIT == 1
INLINE Weights load_weights(global const char* weights, int index) {
  return WIDE(convert_int)(((global const charv*)weights)[index]);
}
INLINE Unit load_unit(Tensor cell, int count) {
  return ARITHMETIC == INT8 ? cell.data[cell.offset] : load_one(cell) > 0.f ? 1 : -1;
}
INLINE Sums accumulate(Sums sums, Unit a, int word, Weights w) { return sums + a * w; }
#else
INLINE Weights load_weights(global const char* weights, int index) {
  return ((global const int4*)weights)[index];
}
INLINE Unit load_unit(Tensor cell, int count) {
  if (ARITHMETIC == INT8 && cell.aligned && count >= UNIT)
    return *(global const int*)(cell.data + cell.offset);
  return as_int(convert_char4(factors_at(cell, count)));
}
INLINE Sums accumulate(Sums sums, Unit a, int word, Weights w) {
  return (int4)(add_dot(a, w.x, sums.x), add_dot(a, w.y, sums.y), add_dot(a, w.z, sums.z),
                add_dot(a, w.w, sums.w));
}
#endif

#endif

/// What a work-group computes. Neighbouring ones read the same pixels, which so stay in the cache.
typedef struct {
  int first_pixel;
  int first_input;    // The group's first input channel.
  int first_output;   // And its first output channel.
  int first_channel;  // The tile's, within the group.
  int first_weights;
} Tile;

INLINE Tile own_tile(void) {
  const uint index = get_group_id(0);
  const uint panel = index % (GROUPS * CHANNEL_TILES), group = panel / CHANNEL_TILES;
  const Tile tile = {index / (GROUPS * CHANNEL_TILES) * TILE_PIXELS, group * GROUP_INPUTS,
                     group * GROUP_OUTPUTS, panel % CHANNEL_TILES * TILE_CHANNELS,
                     panel * (PACKED_UNITS * WORDS * TILE_VECTORS)};
  return tile;
}

/// Pixels are numbered through the whole batch. Those beyond it repeat its last.
INLINE Position pixel_at(int number, int samples) {
  const uint index = min(number, (int)ITEMS * samples - 1);
  return LOCATE(index);
}

/// `channel` counts from the group's first.
INLINE void finish_vector(Sums sums, Tile tile, int pixel, int channel, int samples,
                          global const float* terms, Tensor residual, Tensor out) {
  if (pixel >= (int)ITEMS * samples || (GROUP_OUTPUTS % TILE_CHANNELS != 0 && channel >= GROUP_OUTPUTS))
    return;
  const uint index = pixel;
  Position at = LOCATE(index);
  at.s1 = tile.first_output + channel;
  finish(WIDE(convert_float)(sums), at, LANES_WITHIN(channel, GROUP_OUTPUTS), terms, residual, out);
}
