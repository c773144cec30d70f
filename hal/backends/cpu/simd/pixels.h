// Blending, colour conversion and normalising, with the same bits as hal/portable/pixels.h.
#pragma once

#include "hal/backends/cpu/simd/matrix.h"

namespace saccade::hal::cpu {
namespace {

SACCADE_INLINE Floats blend(const PixelRow& row, int component, int x) {
  const Ints samples = load<Ints>(row.samples[component] + x);
  const Ints across = load<Ints>(row.across[component == 0 ? 0 : 1] + x);
  const Ints down = splat(row.down[component == 0 ? 0 : 1]);
  const bool transposed = component != 0 && row.chroma_transposed;
  const Ints within_pairs = transposed ? down : across, between_pairs = transposed ? across : down;
  const auto blend_pair = [&](Ints pair) {
    return ((pair & 0xFF) << 11) + ((pair >> 8 & 0xFF) - (pair & 0xFF)) * within_pairs;
  };
  const Ints low = blend_pair(samples), high = blend_pair(samples >> 16);
  return to_floats((low << 11) + (high - low) * between_pairs) * (1.F / (2048 * 2048));
}

struct Colours {
  Floats r, g, b;
};

SACCADE_INLINE Colours colours_at(const PixelRow& row, const Source& s, int x) {
  const Floats first = blend(row, 0, x);
  if (s.kind == Source::grey) return {first, first, first};
  if (s.kind == Source::rgb) return {first, blend(row, 1, x), blend(row, 2, x)};
  const Floats y = fused(first, splat(s.luma_gain), splat(s.luma_offset));
  const Floats u = blend(row, 1, x) - 128.F, v = blend(row, 2, x) - 128.F;
  return {clamp(fused(v, splat(s.red_v), y), 0.F, 255.F),
          clamp(fused(v, splat(s.green_v), fused(u, splat(s.green_u), y)), 0.F, 255.F),
          clamp(fused(u, splat(s.blue_u), y), 0.F, 255.F)};
}

inline void convert_pixels(const PixelRow& row, const Source& source, const Normaliser& n) {
  for (int x = 0; x < row.width; x += kLanes) {
    const Colours colour = colours_at(row, source, x);
    Floats values[3] = {n.bgr ? colour.b : colour.r, colour.g, n.bgr ? colour.r : colour.b};
    if (n.channels == 1)
      values[0] = fused(colour.r, splat(0.299F), fused(colour.g, splat(0.587F), colour.b * 0.114F));
    for (int c = 0; c < 3; ++c) values[c] = c < n.channels ? (values[c] - n.mean[c]) * n.scale[c] : Floats{};

    const int lanes = least(kLanes, row.width - x);
    if (row.codes) {
      Ints pixels{};
      for (int c = 0; c < n.channels; ++c)
        pixels |= (quantise_bits(values[c], splat(n.quantiser[c].gain), splat(n.quantiser[c].offset)) & 0xFF)
                  << 8 * c;
      char* to = row.output + std::int64_t{x} * 4;
      lanes == kLanes ? store(to, pixels) : store_some(to, Floats(pixels), lanes);
    } else {
      using Pixel = float __attribute__((vector_size(16)));
      char* to = row.output + x * sizeof(Pixel);
      for (int lane = 0; lane < lanes; ++lane)
        store(to + lane * sizeof(Pixel), Pixel{values[0][lane], values[1][lane], values[2][lane], 0});
    }
  }
}

}  // namespace
}  // namespace saccade::hal::cpu
