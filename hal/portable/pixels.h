// Reading a frame in place: resize, rotation and colour conversion of one output pixel. C++14.
#pragma once

#include "hal/portable/numerics.h"

namespace saccade {
namespace hal {

/// The rectangle of the output that the upright picture fills. The rest is padding.
struct Placement {
  int x, y, width, height;
};

/// One region of a frame, as kernels read it. Every format is three components, each with its own address and
/// steps. `make_source` fills it in.
struct Source {
  enum Kind : uint8_t { rgb, grey, yuv };
  enum Access : uint8_t { bytes, chroma_pairs, textures, textures_paired };

  uint64_t component[3];  ///< R, G, B or Y, U, V: the region's first sample, or the frame's texture object.
  int pitch[3];
  int width, height;   ///< Of the region, as stored.
  uint16_t left, top;  ///< Where it starts in the stored frame.
  Kind kind;
  Access access;               ///< `chroma_pairs`: U and V are adjacent and can be one aligned 16-bit load.
  uint8_t step, chroma_step;   ///< Bytes between samples of the first component, and of the others.
  uint8_t chroma_rows_halved;  ///< For `yuv`, whose chroma always has half the columns.
  uint8_t quarter_turns;
  Placement placement;
  float ratio_x, ratio_y;  ///< Upright source pixels for each output pixel.
  float luma_gain, luma_offset, red_v, green_u, green_v, blue_u;
};

/// Values of 0 to 255.
struct Rgb {
  float r, g, b;
};

/// Two neighbouring samples along one axis, and the second one's share in 2048ths.
struct Taps {
  int first, second, weight;
};

/// `clamp` to [0, high], in the form that is quicker on this processor.
SACCADE_PORTABLE float up_to(float x, float high) {
#ifdef __CUDA_ARCH__
  return fminf(fmaxf(x, 0.F), high);
#else
  return clamp(x, 0.F, high);
#endif
}

SACCADE_PORTABLE Taps taps_at(float position, int size) {
  const float inside = up_to(position, static_cast<float>(size - 1));
  const int fixed = static_cast<int>(fmaf(inside, 2048.F, 0.5F));
  const int first = fixed >> 11;
  return {first, first + 1 < size ? first + 1 : first, fixed & 2047};
}

/// Where the centre of output pixel `index` falls among the source's.
SACCADE_PORTABLE float source_position(int index, float ratio) {
  return fmaf(static_cast<float>(index) + 0.5F, ratio, -0.5F);
}

/// Where a column or row of the region falls among its halved chroma, which lies on the frame's even columns
/// and between its rows.
SACCADE_PORTABLE float chroma_column(const Source& s, float column) {
  return fmaf(column, 0.5F, s.left % 2 == 0 ? 0.F : 0.5F);
}
SACCADE_PORTABLE float chroma_row(const Source& s, float row) {
  return fmaf(row, 0.5F, s.top % 2 == 0 ? -0.25F : 0.25F);
}

/// The samples of halved chroma that the region's pixels use.
SACCADE_PORTABLE int chroma_width(const Source& s) { return (s.left % 2 + s.width + 1) / 2; }
SACCADE_PORTABLE int chroma_height(const Source& s) { return (s.top % 2 + s.height + 1) / 2; }

/// Where the region starts among a component's own samples.
SACCADE_PORTABLE int first_column(const Source& s, int component) {
  return component > 0 && s.kind == Source::yuv ? s.left / 2 : s.left;
}
SACCADE_PORTABLE int first_row(const Source& s, int component) {
  return component > 0 && s.chroma_rows_halved != 0 ? s.top / 2 : s.top;
}

SACCADE_PORTABLE int blend_two(int first, int second, Taps taps) {
  return first * (2048 - taps.weight) + second * taps.weight;
}

/// Of what `blend_two` gave along two rows.
SACCADE_PORTABLE float blend_rows(int top, int bottom, Taps y) {
  return static_cast<float>(blend_two(top, bottom, y)) * (1.F / (2048 * 2048));
}

/// Integer arithmetic, so the two axes may be blended in either order.
SACCADE_PORTABLE float blend(int top_left, int top_right, int bottom_left, int bottom_right, Taps x, Taps y) {
  return blend_rows(blend_two(top_left, top_right, x), blend_two(bottom_left, bottom_right, x), y);
}

/// Reads components from memory.
struct ByteReader {
  SACCADE_PORTABLE static float sample(const Source& s, int component, Taps x, Taps y) {
    const auto* base = reinterpret_cast<const uint8_t*>(s.component[component]);
    const int step = component == 0 ? s.step : s.chroma_step;
    const int top = y.first * s.pitch[component], bottom = y.second * s.pitch[component];
    const int left = x.first * step, right = x.second * step;
    return blend(base[top + left], base[top + right], base[bottom + left], base[bottom + right], x, y);
  }
  SACCADE_PORTABLE static void sample_pair(const Source& s, Taps x, Taps y, float& second, float& third) {
    second = sample(s, 1, x, y);
    third = sample(s, 2, x, y);
  }
};

SACCADE_PORTABLE Rgb yuv_to_rgb(const Source& s, float y, float u, float v) {
  y = fmaf(y, s.luma_gain, s.luma_offset);
  u -= 128.F;
  v -= 128.F;
  return {up_to(fmaf(v, s.red_v, y), 255.F), up_to(fmaf(v, s.green_v, fmaf(u, s.green_u, y)), 255.F),
          up_to(fmaf(u, s.blue_u, y), 255.F)};
}

/// The colour of output pixel (x, y), or `fill` outside the placement.
template <class Reader = ByteReader>
SACCADE_PORTABLE Rgb sample_pixel(const Source& s, int x, int y, float fill) {
  x -= s.placement.x;
  y -= s.placement.y;
  if (x < 0 || y < 0 || x >= s.placement.width || y >= s.placement.height) return {fill, fill, fill};
  const float across = source_position(x, s.ratio_x), down = source_position(y, s.ratio_y);
  const int turns = s.quarter_turns;
  float column = turns % 2 == 0 ? across : down, row = turns % 2 == 0 ? down : across;
  if (turns >= 2) column = static_cast<float>(s.width - 1) - column;
  if (turns == 1 || turns == 2) row = static_cast<float>(s.height - 1) - row;

  Taps columns = taps_at(column, s.width), rows = taps_at(row, s.height);
  Rgb colour;
  colour.r = Reader::sample(s, 0, columns, rows);
  if (s.kind == Source::grey) return {colour.r, colour.r, colour.r};
  if (s.kind == Source::yuv) {
    columns = taps_at(chroma_column(s, column), chroma_width(s));
    if (s.chroma_rows_halved != 0) rows = taps_at(chroma_row(s, row), chroma_height(s));
  }
  Reader::sample_pair(s, columns, rows, colour.g, colour.b);
  return s.kind == Source::yuv ? yuv_to_rgb(s, colour.r, colour.g, colour.b) : colour;
}

SACCADE_PORTABLE float grey_of(Rgb colour) {
  return fmaf(colour.r, 0.299F, fmaf(colour.g, 0.587F, colour.b * 0.114F));
}

/// The part of `Preprocess` that turns a colour into the network's channels.
struct Normaliser {
  int channels;
  bool bgr;
  float fill;
  float mean[3], scale[3];
  Quantiser quantiser[3];  ///< For an `i8` output.

  SACCADE_PORTABLE void operator()(Rgb colour, float (&values)[3]) const {
    values[0] = bgr ? colour.b : colour.r;
    values[1] = colour.g;
    values[2] = bgr ? colour.r : colour.b;
    if (channels == 1) values[0] = grey_of(colour);
    for (int c = 0; c < 3; ++c) values[c] = (values[c] - mean[c]) * scale[c];
  }
};

}  // namespace hal
}  // namespace saccade
