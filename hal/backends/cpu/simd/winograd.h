// The transforms of Winograd's F(2x2, 3x3): see hal/backends/cpu/winograd.h.
#pragma once

#include "hal/backends/cpu/simd/vector.h"

namespace saccade::hal::cpu {
namespace {

struct Four {
  Floats a, b, c, d;
};

SACCADE_INLINE Four spread(Four x) { return {x.a - x.c, x.b + x.c, x.c - x.b, x.b - x.d}; }

SACCADE_INLINE Four load_four(const float* from, std::int64_t step) {
  return {load<Floats>(from), load<Floats>(from + step), load<Floats>(from + 2 * step),
          load<Floats>(from + 3 * step)};
}

SACCADE_INLINE void store_four(float* to, std::int64_t step, Four x) {
  store(to, x.a);
  store(to + step, x.b);
  store(to + 2 * step, x.c);
  store(to + 3 * step, x.d);
}

inline void spread_patch(const float* const* pixels, int channels, float* to, std::int64_t plane) {
  for (int c = 0; c < channels; c += kLanes, to += kLanes) {
    const auto along = [&](const float* const* row) {
      return spread({load<Floats>(row[0] + c), load<Floats>(row[1] + c), load<Floats>(row[2] + c),
                     load<Floats>(row[3] + c)});
    };
    const Four p = along(pixels), q = along(pixels + 4), r = along(pixels + 8), s = along(pixels + 12);
    store_four(to, 4 * plane, spread({p.a, q.a, r.a, s.a}));
    store_four(to + plane, 4 * plane, spread({p.b, q.b, r.b, s.b}));
    store_four(to + 2 * plane, 4 * plane, spread({p.c, q.c, r.c, s.c}));
    store_four(to + 3 * plane, 4 * plane, spread({p.d, q.d, r.d, s.d}));
  }
}

inline void gather_planes(float* planes, int count, std::int64_t plane) {
  const auto first = [](Four x) { return x.a + x.b + x.c; };
  const auto second = [](Four x) { return x.b - x.c - x.d; };
  for (float* at = planes; at < planes + count; at += kLanes) {
    const Four p = load_four(at, plane), q = load_four(at + 4 * plane, plane);
    const Four r = load_four(at + 8 * plane, plane), s = load_four(at + 12 * plane, plane);
    const Four left{first(p), first(q), first(r), first(s)},
        right{second(p), second(q), second(r), second(s)};
    store_four(at, plane, {first(left), first(right), second(left), second(right)});
  }
}

}  // namespace
}  // namespace saccade::hal::cpu
