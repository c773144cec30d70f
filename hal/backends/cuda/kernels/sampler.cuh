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

/// The upper of the two rows that a row of the output blends, and the weights of both in the halves of a
/// word.
struct RowTaps {
  int upper;
  uint32_t weights;

  SACCADE_DEVICE static RowTaps of(Taps y) {
    return {y.first, static_cast<uint32_t>(y.weight << 16 | (2048 - y.weight))};
  }

  /// Of the low two bytes of `samples`, or the high two.
  template <bool High = false>
  SACCADE_DEVICE int blend(uint32_t samples) const {
#if SACCADE_SM >= 61
    return High ? __dp2a_hi(weights, samples, 0U) : __dp2a_lo(weights, samples, 0U);
#else
    const uint32_t two = High ? samples >> 16 : samples;
    return (two & 255) * (weights & 0xFFFF) + (two >> 8 & 255) * (weights >> 16);
#endif
  }
};

struct alignas(16) PlaneRows {
  RowTaps luma, chroma;
};

// Each of these loads the four samples of a plane round one place. A sample is a byte, or U and V together.

struct Quad {
  uint32_t top_left, top_right, bottom_left, bottom_right;
};

template <class Sample>
class MemoryPlane {
 public:
  SACCADE_DEVICE MemoryPlane(const Source& s, int component, int column)
      : pitch(s.pitch[component]),
        first(anew(reinterpret_cast<const char*>(s.component[component]) + column * sizeof(Sample))),
        second(anew(first + pitch)) {}

  SACCADE_DEVICE Quad at(int row) const {
    const auto *top = reinterpret_cast<const Sample*>(displace(first, row, pitch)),
               *bottom = reinterpret_cast<const Sample*>(displace(second, row, pitch));
    return {__ldg(top), __ldg(top + 1), __ldg(bottom), __ldg(bottom + 1)};
  }

 private:
  unsigned pitch;
  const char *first, *second;
};

template <class Sample>
class TexturePlane {
 public:
  SACCADE_DEVICE TexturePlane(const Source& s, int component, int column)
      : texture(s.component[component]),
        left(static_cast<float>(first_column(s, component) + column) + 0.5F),
        origin(static_cast<float>(first_row(s, component)) + 0.5F) {}

  SACCADE_DEVICE Quad at(int row) const {
    const float top = origin + static_cast<float>(row);
    return {fetch(left, top), fetch(left + 1, top), fetch(left, top + 1), fetch(left + 1, top + 1)};
  }

 private:
  SACCADE_DEVICE uint32_t fetch(float x, float y) const {
    if (sizeof(Sample) == 1) return tex2D<uint32_t>(texture, x, y);
    const uint2 pair = tex2D<uint2>(texture, x, y);
    return __byte_perm(pair.x, pair.y, 0x40);
  }

  uint64_t texture;
  float left, origin;
};

/// A thread's colours are kept in 256ths, which changes no bit of a result. Saturation, which is
/// free, then clamps them from below.
constexpr float kLevels = 256;
using Colours = Rgb[kPictureRowsEach];

/// A thread's pixels: up to 32 rows of one column, which are taken in turns of kPictureRowsEach.
///
/// Upright NV12, which is what decoders give, has a path of its own with the bits of `sample_pixel`. A thread
/// finds its column's taps once, and one row's for the whole warp.
class Strip {
 public:
  /// A warp's threads call this together, with the same rows.
  SACCADE_DEVICE Strip(const Source& source, int column, int first_row)
      : s(source), x(column - s.placement.x), top(first_row - s.placement.y) {
    __shared__ PlaneRows table[kPictureThreads];
    const float across = source_position(x, s.ratio_x),
                down = source_position(top + threadIdx.x % 32, s.ratio_y);
    luma_taps = packed(adjacent_taps(across, s.width));
    chroma_taps = packed(adjacent_taps(chroma_column(s, across), chroma_width(s)));
    table[threadIdx.x] = {RowTaps::of(adjacent_taps(down, s.height)),
                          RowTaps::of(adjacent_taps(chroma_row(s, down), chroma_height(s)))};
    rows = table + threadIdx.x / 32 * 32;
    __syncwarp();
  }

  SACCADE_DEVICE void next_turn() { top += kPictureRowsEach, rows += kPictureRowsEach; }

  /// Asks L2 for what this turn will read from memory. Each lane takes one row of a plane.
  SACCADE_DEVICE void prefetch_turn() const {
    constexpr int kStep = 64;
    if (s.access != Source::chroma_pairs || !is_usual() || !meets_picture()) return;
    const int first = unpacked(__shfl_sync(~0U, luma_taps, 0)).first,
              last = unpacked(__shfl_sync(~0U, luma_taps, 31)).first;
    const PlaneRows& own = rows[threadIdx.x % kPictureRowsEach];
    const int lower = threadIdx.x / kPictureRowsEach % 2, plane = threadIdx.x % 32 / (2 * kPictureRowsEach);
    const char* row =
        displace(reinterpret_cast<const char*>(plane == 0 ? s.component[0] : s.component[1]),
                 (plane == 0 ? own.luma : own.chroma).upper + lower, plane == 0 ? s.pitch[0] : s.pitch[1]);
#pragma unroll 1
    for (int at = first; at < last; at += kStep) prefetch(row + at);
    prefetch(row + last);
  }

  SACCADE_DEVICE void sample(float fill, Colours& colours) const {
    if (meets_picture()) return sample_picture(fill, colours);
#pragma unroll
    for (Rgb& colour : colours) colour = grey(fill);
  }

  /// As pixels of an INT8 input.
  SACCADE_DEVICE void encode(const Normaliser& normaliser, uint32_t* words) const {
    if (!meets_picture()) {
      Rgb padding[] = {grey(normaliser.fill)};
      encode(normaliser, padding, words);
#pragma unroll
      for (int i = 1; i < kPictureRowsEach; ++i) words[i] = words[0];
      return;
    }
    Colours colours;
    sample_picture(normaliser.fill, colours);
    encode(normaliser, colours, words);
  }

 private:
  SACCADE_DEVICE static Rgb grey(float level) { return {level / kLevels, level / kLevels, level / kLevels}; }

  SACCADE_DEVICE bool is_usual() const { return s.quarter_turns == 0 && min(s.width, s.height) > 2; }

  SACCADE_DEVICE bool meets_picture() const { return top < s.placement.height && top + kPictureRowsEach > 0; }

  SACCADE_DEVICE void sample_picture(float fill, Colours& colours) const {
    int3 blends[kPictureRowsEach];
    if (is_usual() && s.access == Source::chroma_pairs)
      blend_planes<MemoryPlane, kPictureRowsEach>(blends);
    else if (is_usual() && s.access == Source::textures_paired)
      blend_planes<TexturePlane, 2>(blends);
    else
      return sample_anyhow(fill, colours);
#pragma unroll
    for (int i = 0; i < kPictureRowsEach; ++i) colours[i] = to_rgb(blends[i]);
    const bool beside = x < 0 || x >= s.placement.width;
    if (!beside && top >= 0 && top + kPictureRowsEach <= s.placement.height) return;
#pragma unroll
    for (int i = 0; i < kPictureRowsEach; ++i)
      if (beside || top + i < 0 || top + i >= s.placement.height) colours[i] = grey(fill);
  }

  /// Y, U and V, times 2048 * 2048. There are registers for the loads of `AtOnce` rows.
  template <template <class> class Plane, int AtOnce>
  SACCADE_DEVICE void blend_planes(int3 (&blends)[kPictureRowsEach]) const {
    const Taps luma_x = unpacked(anew(luma_taps)), chroma_x = unpacked(anew(chroma_taps));
    const Plane<uint8_t> luma(s, 0, luma_x.first);
    const Plane<uint16_t> chroma(s, 1, chroma_x.first);
    const auto columns = [](Quad q) {
      return make_uint2(__byte_perm(q.top_left, q.bottom_left, 0x5140),
                        __byte_perm(q.top_right, q.bottom_right, 0x5140));
    };
    const auto blend_row = [&](PlaneRows y) {
      const uint2 ys = columns(luma.at(y.luma.upper)), uvs = columns(chroma.at(y.chroma.upper));
      return make_int3(blend_two(y.luma.blend(ys.x), y.luma.blend(ys.y), luma_x),
                       blend_two(y.chroma.blend(uvs.x), y.chroma.blend(uvs.y), chroma_x),
                       blend_two(y.chroma.blend<true>(uvs.x), y.chroma.blend<true>(uvs.y), chroma_x));
    };
    constexpr int kKept = kPictureRowsEach - AtOnce;
#pragma unroll
    for (int3& blend : blends) blend = {};
#pragma unroll 1
    for (int first = 0; first < kPictureRowsEach; first += AtOnce) {  // they shift past one copy of the code
#pragma unroll
      for (int i = 0; i < kPictureRowsEach; ++i)
        blends[i] = i < kKept ? blends[i + AtOnce] : blend_row(rows[first + i - kKept]);
    }
  }

  /// `yuv_to_rgb`, with the powers of two moved into its constants.
  SACCADE_DEVICE Rgb to_rgb(int3 blends) const {
    constexpr float kScale = 1 / (2048 * 2048 * kLevels);
    const float y = fmaf(static_cast<float>(blends.x), s.luma_gain * kScale, s.luma_offset / kLevels);
    const float u = fmaf(static_cast<float>(blends.y), kScale, -128 / kLevels),
                v = fmaf(static_cast<float>(blends.z), kScale, -128 / kLevels);
    const auto level = [](float value) { return fminf(__saturatef(value), 255 / kLevels); };
    return {level(fmaf(v, s.red_v, y)), level(fmaf(v, s.green_v, fmaf(u, s.green_u, y))),
            level(fmaf(u, s.blue_u, y))};
  }

  SACCADE_DEVICE void sample_anyhow(float fill, Colours& colours) const {
#pragma unroll
    for (Rgb& colour : colours) colour = {};
    const int column = anew(x) + s.placement.x, first = top + s.placement.y;
#pragma unroll 1
    for (int y = first; y < first + kPictureRowsEach; ++y) {  // the colours shift past one copy of the code
#pragma unroll
      for (int i = 1; i < kPictureRowsEach; ++i) colours[i - 1] = colours[i];
      const Rgb levels = s.access >= Source::textures ? sample_pixel<TextureReader>(s, column, y, fill)
                                                      : sample_pixel(s, column, y, fill);
      colours[kPictureRowsEach - 1] = {levels.r / kLevels, levels.g / kLevels, levels.b / kLevels};
    }
  }

  /// `Normaliser`'s arithmetic. Each colour is given its channel's numbers, and only its code changes place.
  template <int Count>
  SACCADE_DEVICE static void encode(const Normaliser& n, Rgb (&colours)[Count], uint32_t* words) {
    const bool single = n.channels == 1;
    if (single) {
#pragma unroll
      for (Rgb& colour : colours) colour.r = grey_of(colour);
      __syncwarp();  // or the compiler does this for every picture, and then selects
    }
    const int red = n.bgr && !single ? 2 : 0;
    const auto code = [&](float share, int c) {
      return quantise_bits(fmaf(share, kLevels, -n.mean[c]) * n.scale[c], n.quantiser[c]);
    };
    // 0xF asks for the sign of the last byte, which is that of a positive number.
    const uint32_t order = single ? 0xFFF0 : red == 0 ? 0xF410 : 0xF014;
#pragma unroll
    for (int i = 0; i < Count; ++i)
      asm("prmt.b32 %0, %1, %2, %3;"
          : "=r"(words[i])
          : "r"(__byte_perm(code(colours[i].r, red), code(colours[i].g, 1), 0x40)),
            "r"(code(colours[i].b, 2 - red)), "r"(order));
  }

  const Source& s;
  int x, top;  ///< In the placement.
  int luma_taps, chroma_taps;
  const PlaneRows* rows;
};

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
