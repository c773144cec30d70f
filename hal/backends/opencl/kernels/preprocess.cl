// From one region of a frame to one sample of the network's input: hal/portable/pixels.h. A work-item
// computes a pixel.

enum { RGB, GREY, YUV };

/// `PackedSource` in ../frames.h.
typedef struct {
  uint start[3];
  int pitch[3], stride[3];
  int kind, width, height, odd_left, odd_top, chroma_rows_halved, quarter_turns;
  int x, y, placed_width, placed_height;
  float ratio_x, ratio_y, luma_gain, luma_offset, red_v, green_u, green_v, blue_u;
} Source;

/// Two neighbouring samples along one axis, and the second one's share in 2048ths.
INLINE int3 taps_at(float position, int size) {
  const int fixed = fma(clamp(position, 0.f, (float)(size - 1)), 2048.f, 0.5f);
  return (int3)(fixed >> 11, min((fixed >> 11) + 1, size - 1), fixed & 2047);
}

INLINE int blend(int first, int second, int3 taps) { return first * (2048 - taps.z) + second * taps.z; }

INLINE float component(global const uchar* start, int pitch, int stride, int3 x, int3 y) {
  global const uchar *top = start + y.x * pitch, *bottom = start + y.y * pitch;
  const int left = x.x * stride, right = x.y * stride;
  return blend(blend(top[left], top[right], x), blend(bottom[left], bottom[right], x), y) *
         (1.f / (2048 * 2048));
}

INLINE float3 colour_at(global const uchar* frame, Source s, int x, int y) {
  if (x < 0 || y < 0 || x >= s.placed_width || y >= s.placed_height) return FILL;
  const float across = fma(x + 0.5f, s.ratio_x, -0.5f), down = fma(y + 0.5f, s.ratio_y, -0.5f);
  const int turns = s.quarter_turns;
  float column = turns % 2 == 0 ? across : down, row = turns % 2 == 0 ? down : across;
  if (turns >= 2) column = (s.width - 1) - column;
  if (turns == 1 || turns == 2) row = (s.height - 1) - row;

  int3 columns = taps_at(column, s.width), rows = taps_at(row, s.height);
  const float first = component(frame + s.start[0], s.pitch[0], s.stride[0], columns, rows);
  if (s.kind == GREY) return first;
  if (s.kind == YUV) {
    columns = taps_at(fma(column, 0.5f, s.odd_left ? 0.5f : 0.f), (s.odd_left + s.width + 1) / 2);
    if (s.chroma_rows_halved)
      rows = taps_at(fma(row, 0.5f, s.odd_top ? 0.25f : -0.25f), (s.odd_top + s.height + 1) / 2);
  }
  const float second = component(frame + s.start[1], s.pitch[1], s.stride[1], columns, rows);
  const float third = component(frame + s.start[2], s.pitch[2], s.stride[2], columns, rows);
  if (s.kind == RGB) return (float3)(first, second, third);
  const float luma = fma(first, s.luma_gain, s.luma_offset), u = second - 128.f, v = third - 128.f;
  return clamp(
      (float3)(fma(v, s.red_v, luma), fma(v, s.green_v, fma(u, s.green_u, luma)), fma(u, s.blue_u, luma)),
      0.f, 255.f);
}

kernel void KERNEL(PARAMETERS, global const uchar* restrict frame, Source source, int sample) {
  BEGIN_ITEM
  const float3 colour = colour_at(frame, source, at.s3 - source.x, at.s2 - source.y);
  float4 values = (float4)(BGR ? colour.zyx : colour, 0.f);
  if (CHANNELS == 1) values.x = fma(colour.x, 0.299f, fma(colour.y, 0.587f, colour.z * 0.114f));
  values = (values - MEANS) * SCALES;

  // The lanes after the last channel hold bytes of zero.
  const Tensor pixel = moved(out, (Position)(0, 0, at.s2, at.s3, 0, 0, sample, 0));
  const float4 zero = pixel.type == I8 ? -coding_of(pixel, ZERO_POINT) * coding_of(pixel, SCALE) : 0.f;
  store(pixel, (int4)(0, 1, 2, 3) < CHANNELS ? values : zero, LANES);
}
