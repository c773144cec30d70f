// What the convolutions share: the cells of a window, and the epilogue.

enum { FLOATING, INT8, BINARY };

/// The input cell that one tap of an output pixel's window reads, at `channel`. Outside the image it is a
/// cell of `padding`, which holds a zero for each channel, so that no load needs a branch.
INLINE Tensor window_cell(Tensor in, global const char* padding, Position pixel, int row, int column,
                          int channel) {
#if TRANSPOSED
  const int down = pixel.s2 + PAD_TOP - row * DILATION_Y, across = pixel.s3 + PAD_LEFT - column * DILATION_X;
  const int y = down / STRIDE_Y, x = across / STRIDE_X;
  const bool on_grid = (y * STRIDE_Y == down) & (x * STRIDE_X == across);
#else
  const int y = pixel.s2 * STRIDE_Y - PAD_TOP + row * DILATION_Y;
  const int x = pixel.s3 * STRIDE_X - PAD_LEFT + column * DILATION_X;
  const bool on_grid = true;
#endif
  const bool inside = !PADDED || (on_grid & ((uint)y < IN_HEIGHT) & ((uint)x < IN_WIDTH));
  Tensor cell = moved(in, (Position)(pixel.s0, channel, y, x, 0, 0, pixel.s6, 0));
  cell.data = inside ? cell.data : (global char*)padding;
  cell.offset = inside ? cell.offset : channel;
  cell.lane_stride = inside ? cell.lane_stride : 1;
  return cell;
}

/// What the weights multiply.
INLINE floatv factors_at(Tensor cell, int count) {
  if (ARITHMETIC == INT8) return stored_vector(cell, count);
  const floatv real = load(cell, count);
  return ARITHMETIC == BINARY ? 2.f * truth(real > 0.f) - 1.f : real;
}

/// `terms` holds the biases, and then from TERMS_ROW the multipliers.
INLINE void finish(floatv sums, Position at, int count, global const float* terms, Tensor residual,
                   Tensor out) {
  const floatv bias = READ_CHANNELS(terms + at.s1);
  floatv y = SCALED ? fma(sums, READ_CHANNELS(terms + TERMS_ROW + at.s1), bias) : sums + bias;
  if (!ACTIVATE_LAST) y = ACTIVATE(y);
  if (HAS_RESIDUAL) y += load(moved(residual, at), count);
  if (ACTIVATE_LAST) y = ACTIVATE(y);
  store(moved(out, at), y, count);
}
