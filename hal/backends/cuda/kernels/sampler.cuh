// Colour conversion, resizing and letterboxing of a few pixels, straight from a decoder's planes.
#pragma once

#include "hal/backends/cuda/kernels/memory.cuh"
#include "hal/backends/cuda/kernels/preprocess.h"

namespace saccade {
namespace hal {
namespace cuda {

struct TextureReader {
  template <class T>
  SACCADE_DEVICE static T at(const Source& s, int component, int x, int y) {
    return tex2D<T>(s.component[component], static_cast<float>(first_column(s, component) + x) + 0.5F,
                    static_cast<float>(first_row(s, component) + y) + 0.5F);
  }
  SACCADE_DEVICE static float sample(const Source& s, int component, Taps x, Taps y) {
    const auto cell = [&](int column, int row) { return at<uint8_t>(s, component, column, row); };
    return blend(cell(x.first, y.first), cell(x.second, y.first), cell(x.first, y.second),
                 cell(x.second, y.second), x, y);
  }
  SACCADE_DEVICE static void sample_pair(const Source& s, Taps x, Taps y, float& u, float& v) {
    if (s.access == Source::textures) {
      u = sample(s, 1, x, y), v = sample(s, 2, x, y);
      return;
    }
    const uchar2 a = at<uchar2>(s, 1, x.first, y.first), b = at<uchar2>(s, 1, x.second, y.first);
    const uchar2 c = at<uchar2>(s, 1, x.first, y.second), d = at<uchar2>(s, 1, x.second, y.second);
    u = blend(a.x, b.x, c.x, d.x, x, y), v = blend(a.y, b.y, c.y, d.y, x, y);
  }
};

/// The same blend as `taps_at` gives, but the second sample always follows the first. `size` is 2 or more.
SACCADE_DEVICE Taps adjacent_taps(float position, int size) {
  const Taps taps = taps_at(position, size);
  return taps.second == taps.first ? Taps{size - 2, size - 1, 2048} : taps;
}

/// The first sample's index, and the second one's weight, in one word.
SACCADE_DEVICE int packed(Taps taps) { return taps.first << 12 | taps.weight; }
SACCADE_DEVICE Taps unpacked(int word) { return {word >> 12, (word >> 12) + 1, word & 4095}; }

/// `blend` along a row, of U and of V, from two neighbouring pairs of them.
SACCADE_DEVICE int2 blend_pairs(const uint8_t* row, Taps x) {
  const auto* pairs = reinterpret_cast<const uint16_t*>(row);
  const uint32_t left = __ldg(pairs), right = __ldg(pairs + 1);
#if SACCADE_SM >= 61
  const uint32_t samples = __byte_perm(left, right, 0x5140), weights = x.weight << 16 | (2048 - x.weight);
  return make_int2(__dp2a_lo(weights, samples, 0U), __dp2a_hi(weights, samples, 0U));
#else
  return make_int2(blend_two(left & 255, right & 255, x), blend_two(left >> 8, right >> 8, x));
#endif
}

/// `sample_pixel` for upright NV12 in memory, which is what decoders give. A thread finds its column's taps
/// once, and the warp shares those of the rows.
SACCADE_DEVICE void sample_nv12(const Source& s, int x, int top, float fill,
                                Rgb (&colours)[kPictureRowsEach]) {
  x -= s.placement.x, top -= s.placement.y;
  const float column = source_position(x, s.ratio_x),
              row = source_position(top + threadIdx.x % kPictureRowsEach, s.ratio_y);
  const Taps luma_x = adjacent_taps(column, s.width),
             chroma_x = adjacent_taps(chroma_column(s, column), chroma_width(s));
  const int luma_rows = packed(adjacent_taps(row, s.height)),
            chroma_rows = packed(adjacent_taps(chroma_row(s, row), chroma_height(s)));
  const auto* luma = anew(reinterpret_cast<const uint8_t*>(s.component[0]) + luma_x.first);
  const auto* chroma = anew(reinterpret_cast<const uint8_t*>(s.component[1]) + 2 * chroma_x.first);
  const int luma_pitch = s.pitch[0], chroma_pitch = s.pitch[1];
#pragma unroll
  for (int i = 0; i < kPictureRowsEach; ++i) {
    const Taps luma_y = unpacked(__shfl_sync(~0U, luma_rows, i)),
               chroma_y = unpacked(__shfl_sync(~0U, chroma_rows, i));
    const uint8_t *upper = displace(luma, luma_y.first, luma_pitch),
                  *lower = displace(luma, luma_y.second, luma_pitch);
    const float y = blend(__ldg(upper), __ldg(upper + 1), __ldg(lower), __ldg(lower + 1), luma_x, luma_y);
    const int2 above = blend_pairs(displace(chroma, chroma_y.first, chroma_pitch), chroma_x),
               below = blend_pairs(displace(chroma, chroma_y.second, chroma_pitch), chroma_x);
    colours[i] =
        yuv_to_rgb(s, y, blend_rows(above.x, below.x, chroma_y), blend_rows(above.y, below.y, chroma_y));
  }
  const bool beside = x < 0 || x >= s.placement.width;
  if (!beside && top >= 0 && top + kPictureRowsEach <= s.placement.height) return;
#pragma unroll
  for (int i = 0; i < kPictureRowsEach; ++i)
    if (beside || top + i < 0 || top + i >= s.placement.height) colours[i] = {fill, fill, fill};
}

/// A thread's pixels: some rows of one column.
struct Strip {
  int x, top;
  Rgb colours[kPictureRowsEach];
  bool meets;  ///< Otherwise it is all padding.

  /// A warp's threads have the same rows.
  SACCADE_DEVICE Strip(const Source& s, int column, int first_row, float fill)
      : x(column),
        top(first_row),
        meets(top < s.placement.y + s.placement.height && top + kPictureRowsEach > s.placement.y) {
#pragma unroll
    for (Rgb& colour : colours) colour = {fill, fill, fill};
    if (!meets) return;
    if (s.access == Source::chroma_pairs && s.quarter_turns == 0 && min(s.width, s.height) > 2) {
      sample_nv12(s, x, top, fill, colours);
      return;
    }
#pragma unroll 1
    for (int y = top; y < top + kPictureRowsEach; ++y) {  // the colours shift past one copy of the code
#pragma unroll
      for (int i = 1; i < kPictureRowsEach; ++i) colours[i - 1] = colours[i];
      colours[kPictureRowsEach - 1] = s.access >= Source::textures
                                          ? sample_pixel<TextureReader>(s, x, y, fill)
                                          : sample_pixel(s, x, y, fill);
    }
  }

  /// As pixels of an INT8 input.
  SACCADE_DEVICE void encode(const Normaliser& normaliser, uint32_t* words) const {
    const uint32_t mask = normaliser.channels == 1 ? 0xFFU : ~0U;
    const auto word_of = [&](Rgb colour) {
      float v[3];
      normaliser(colour, v);
      const auto code = [&](int c) { return quantise_bits(v[c], normaliser.quantiser[c]); };
      return pack_low_bytes(code(0), code(1), code(2), 0) & mask;
    };
    words[0] = word_of(colours[0]);
#pragma unroll
    for (int i = 1; i < kPictureRowsEach; ++i) words[i] = words[0];
    if (!meets) return;
#pragma unroll
    for (int i = 1; i < kPictureRowsEach; ++i) words[i] = word_of(colours[i]);
  }
};

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
