// Activations and the kernels that apply them. They repeat hal/portable/numerics.h step for step, so that on
// any processor with a fused multiply-add even SiLU and mish give the reference's bits.
#pragma once

#include "hal/backends/cpu/simd/matrix.h"

namespace saccade::hal::cpu {
namespace {

/// An exponential is one long chain of dependent instructions, so several are computed in step.
inline constexpr int kChains = 4;
using Chains = Floats[kChains];
static_assert(kTilePixels % kChains == 0);

#define SACCADE_EACH_CHAIN _Pragma("GCC unroll 4") for (int i = 0; i < kChains; ++i)

/// e^x, or e^-x. For that the constants change sign rather than x, which gives the same bits.
template <bool kNegated = false>
SACCADE_INLINE void exponentiate(Chains& x) {
  constexpr float kSign = kNegated ? -1 : 1;
  Chains shifted, n, p;
  SACCADE_EACH_CHAIN x[i] = kNegated ? max(min(x[i], splat(87.F)), splat(-88.F)) : clamp(x[i], -87.F, 88.F);
  SACCADE_EACH_CHAIN shifted[i] = multiply_add(x[i], splat(kSign * 1.44269504F), splat(kRoundingMagic));
  SACCADE_EACH_CHAIN n[i] = shifted[i] - kRoundingMagic;
  SACCADE_EACH_CHAIN x[i] = multiply_add(n[i], splat(kSign * -0.693145752F), x[i]);
  SACCADE_EACH_CHAIN x[i] = multiply_add(n[i], splat(kSign * -1.42860677e-6F), x[i]);
  SACCADE_EACH_CHAIN p[i] = multiply_add(x[i], splat(kSign / 5040), splat(1.F / 720));
  SACCADE_EACH_CHAIN p[i] = multiply_add(p[i], x[i], splat(kSign / 120));
  SACCADE_EACH_CHAIN p[i] = multiply_add(p[i], x[i], splat(1.F / 24));
  SACCADE_EACH_CHAIN p[i] = multiply_add(p[i], x[i], splat(kSign / 6));
  SACCADE_EACH_CHAIN p[i] = multiply_add(p[i], x[i], splat(0.5F));
  SACCADE_EACH_CHAIN p[i] = multiply_add(p[i], x[i], splat(kSign));
  SACCADE_EACH_CHAIN p[i] = multiply_add(p[i], x[i], splat(1.F));
#ifdef __AVX512BW__
  SACCADE_EACH_CHAIN x[i] = _mm512_scalef_ps(p[i], n[i]);
#else
  SACCADE_EACH_CHAIN x[i] = p[i] * Floats((Ints(shifted[i]) + 127) << 23);
#endif
}

/// The activation of `x`, given the exponential that it needs.
template <Activation::Kind kKind>
SACCADE_INLINE Floats activate(Floats x, Floats e, const Activation& a) {
  switch (kKind) {
    case Activation::identity: return x;
    case Activation::leaky: return x > 0 ? x : x * a.alpha;
    case Activation::clip: return clamp(x, a.alpha, a.beta);
    case Activation::hard_swish: return x * clamp(fused(x, splat(1.F / 6), splat(0.5F)), 0.F, 1.F);
    case Activation::logistic: return 1.F / (1.F + e);
    case Activation::silu: return x * (1.F / (1.F + e));
    case Activation::mish: return x * (e * (e + 2.F) / (e * (e + 2.F) + 2.F));
  }
  return x;
}

/// Replaces x with the exponential that its activation needs, if any.
template <Activation::Kind kKind>
SACCADE_INLINE void exponentiate_for(Chains& x) {
  if constexpr (kKind == Activation::mish) {
    SACCADE_EACH_CHAIN x[i] = min(x[i], splat(20.F));
    exponentiate(x);
  } else if constexpr (kKind >= Activation::logistic) {
    exponentiate<true>(x);
  }
}

/// values[row] = activate(source(row)), for `rows` rounded up to kChains.
template <Activation::Kind kKind, class Source>
SACCADE_INLINE void activate_rows(Source source, int rows, Activation activation, Floats* values) {
  for (int row = 0; row < rows; row += kChains) {
    Chains x, e;
    SACCADE_EACH_CHAIN e[i] = x[i] = source(row + i);
    exponentiate_for<kKind>(e);
    SACCADE_EACH_CHAIN values[row + i] = activate<kKind>(x[i], e[i], activation);
  }
}

template <Activation::Kind kValue>
struct KindConstant {
  static constexpr Activation::Kind kKind = kValue;
};

/// Calls `action` with the kind as a type.
template <class Action>
SACCADE_INLINE void with_kind(Activation::Kind kind, Action action) {
  switch (kind) {
    case Activation::identity: return action(KindConstant<Activation::identity>{});
    case Activation::leaky: return action(KindConstant<Activation::leaky>{});
    case Activation::clip: return action(KindConstant<Activation::clip>{});
    case Activation::hard_swish: return action(KindConstant<Activation::hard_swish>{});
    case Activation::logistic: return action(KindConstant<Activation::logistic>{});
    case Activation::silu: return action(KindConstant<Activation::silu>{});
    case Activation::mish: return action(KindConstant<Activation::mish>{});
  }
}

/// In place, for up to kTilePixels rows.
inline void activate_values(Floats* values, int rows, const Activation& activation) {
  if (activation.kind == Activation::identity) return;
  for (int row = rows; row % kChains != 0; ++row) values[row] = Floats{};
  with_kind(activation.kind, [&](auto kind) {
    activate_rows<decltype(kind)::kKind>([&](int row) { return values[row]; }, rows, activation, values);
  });
}

/// The usual INT8 epilogue, for a whole vector of columns. The divisions are in the loop that rounds and
/// stores, so that the divider works while the other units do.
template <Activation::Kind kKind, class Source>
SACCADE_INLINE void activate_into_codes(Source source, const Epilogue& e, const Submatrix& part, int column) {
  const int rows = part.rows;
  Floats exponentials[kTilePixels];
  for (int row = 0; kKind >= Activation::logistic && row < rows; row += kChains) {
    Chains x;
    SACCADE_EACH_CHAIN x[i] = source(row + i);
    exponentiate_for<kKind>(x);
    SACCADE_EACH_CHAIN exponentials[row + i] = x[i];
  }
  const auto activated = [&, activation = e.activation](int row) {
    return activate<kKind>(source(row), kKind >= Activation::logistic ? exponentials[row] : Floats{},
                           activation);
  };
  const Writer<true> output(e.output, part, column);
  if (e.residual.data == nullptr) return output.write_whole_codes(activated, rows);
  const Reader<true> residual(e.residual, part, column);
  output.write_whole_codes([&](int row) { return activated(row) + residual(row); }, rows);
}

/// Otherwise each stage is a short loop of its own over values in the first-level cache, so that no choice is
/// made for each.
inline void apply_epilogue(const Epilogue& e, const Submatrix& part, const float* sums, int width) {
  const int rows = part.rows;
  const bool has_residual = e.residual.data != nullptr, activate_last = has_residual && e.activate_last;
  for (int column = part.column; column < part.column + part.columns; column += kLanes, sums += kLanes) {
    const Floats multiplier = load<Floats>(e.multiplier + column), bias = load<Floats>(e.bias + column);
    const auto scaled = [=](int row) { return fused(load<Floats>(sums + row * width), multiplier, bias); };
    if (e.output.codes && !activate_last && column + kLanes <= part.column + part.columns) {
      with_kind(e.activation.kind,
                [&](auto kind) { activate_into_codes<decltype(kind)::kKind>(scaled, e, part, column); });
      continue;
    }
    Floats values[kTilePixels];
    with_kind(activate_last ? Activation::identity : e.activation.kind,
              [&](auto kind) { activate_rows<decltype(kind)::kKind>(scaled, rows, e.activation, values); });
    if (has_residual) {
      const Reader<true> residual(e.residual, part, column);
      for (int row = 0; row < rows; ++row) values[row] += residual(row);
    }
    if (activate_last) activate_values(values, rows, e.activation);
    Writer<true>(e.output, part, column).write(values, rows);
  }
}

/// In place, for up to kTilePixels rows. The tail of the normal distribution is Abramowitz and
/// Stegun's 7.1.26, which is good to 1e-7.
inline void gelu_values(Floats* values, int rows) {
  for (int row = rows; row % kChains != 0; ++row) values[row] = Floats{};
  for (Floats* x = values; x < values + rows; x += kChains) {
    Chains t, e, p;
    SACCADE_EACH_CHAIN t[i] =
        1.F / multiply_add(max(x[i], -x[i]), splat(0.3275911F * 0.707106781F), splat(1.F));
    SACCADE_EACH_CHAIN e[i] =
        min(x[i] * x[i] * 0.5F, splat(60.F));  // Beyond that come slow denormal numbers.
    exponentiate<true>(e);
    SACCADE_EACH_CHAIN p[i] = multiply_add(t[i], splat(1.061405429F), splat(-1.453152027F));
    SACCADE_EACH_CHAIN p[i] = multiply_add(p[i], t[i], splat(1.421413741F));
    SACCADE_EACH_CHAIN p[i] = multiply_add(p[i], t[i], splat(-0.284496736F));
    SACCADE_EACH_CHAIN p[i] = multiply_add(p[i], t[i], splat(0.254829592F)) * t[i] * e[i] * 0.5F;
    SACCADE_EACH_CHAIN x[i] *= x[i] > 0 ? 1.F - p[i] : p[i];
  }
}

SACCADE_INLINE Floats combine(const Map& map, Floats a, Floats b) {
  switch (map.op) {
    case Map::Op::first:
    case Map::Op::gelu: return a;
    case Map::Op::add: return a + b;
    case Map::Op::subtract: return a - b;
    case Map::Op::multiply: return a * b;
    case Map::Op::divide: return a / b;
    case Map::Op::min: return a < b ? a : b;
    case Map::Op::max: return a > b ? a : b;
    case Map::Op::prelu: return a > 0 ? a : a * b;
    case Map::Op::affine: return fused(a, splat(map.alpha), splat(map.beta));
    case Map::Op::hard_sigmoid: return clamp(fused(a, splat(map.alpha), splat(map.beta)), 0.F, 1.F);
  }
  return a;
}

inline void map_part(const Map& map, const Submatrix& part) {
  const int end = part.column + part.columns;
  for (int done = 0; done < part.rows; done += kTilePixels) {
    const Submatrix tile{part.row + done, least(kTilePixels, part.rows - done), part.column, part.columns};
    for (int column = part.column; column < end; column += kLanes) {
      const Reader<false> a(map.a, tile, column);
      Floats values[kTilePixels];
      for (int row = 0; row < tile.rows; ++row) values[row] = a(row);
      if (map.op == Map::Op::gelu) {
        gelu_values(values, tile.rows);
      } else if (map.op != Map::Op::first) {
        const Reader<false> b(map.b.data != nullptr ? map.b : map.a, tile, column);
        for (int row = 0; row < tile.rows; ++row) values[row] = combine(map, values[row], b(row));
      }
      activate_values(values, tile.rows, map.activation);
      Writer<false>(map.output, tile, column).write(values, tile.rows);
    }
  }
}

inline void fold(const Matrix& from, const Submatrix& part, ReduceKind kind, float* totals) {
  for (int first = 0; first < part.columns; first += kLanes) {
    const Reader<false> read(from, part, part.column + first);
    Floats folded = kind == ReduceKind::max ? read(0) : Floats{};
    for (int row = 0; row < part.rows; ++row) {
      const Floats x = read(row);
      folded = kind == ReduceKind::max ? max(x, folded) : folded + (kind == ReduceKind::sum ? x : x * x);
    }
    const Floats before = load<Floats>(totals + first);
    store(totals + first, kind == ReduceKind::max ? max(folded, before) : before + folded);
  }
}

inline void softmax(float* values, int count) {
  const Floats lowest = splat(-__builtin_inff());
  SACCADE_EACH_CHAIN store(values + count + i * kLanes, lowest);
  Floats peaks = lowest, totals{};
  for (int i = 0; i < count; i += kLanes) peaks = max(load<Floats>(values + i), peaks);
  float peak = peaks[0], total = 0;
  for (int lane = 1; lane < kLanes; ++lane) peak = peaks[lane] > peak ? peaks[lane] : peak;
  for (float* at = values; at < values + count; at += kChains * kLanes) {
    Chains x, e;
    SACCADE_EACH_CHAIN e[i] = x[i] = load<Floats>(at + i * kLanes) - peak;
    exponentiate(e);
    SACCADE_EACH_CHAIN {
      // Weights too small to matter become 0, since denormal numbers are slow. NaN is passed on.
      const Floats weight = x[i] > -60.F ? e[i] : x[i] <= -60.F ? Floats{} : x[i];
      store(at + i * kLanes, weight);
      totals += weight;
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) total += totals[lane];
  for (int i = 0; i < count; i += kLanes) store(values + i, load<Floats>(values + i) / total);
}

inline bool any_above(const float* values, int count, float floor) {
  const auto notable = [&](int i) {
    const Floats x = load<Floats>(values + i);
    return (x <= floor) & (x > -__builtin_inff()) ? Floats{} : splat(1.F);
  };
  Floats found{};
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) found = max(found, notable(i));
  const unsigned rest = i < count ? positive_lanes(notable(i)) & ((1U << (count - i)) - 1) : 0;
  return (positive_lanes(found) | rest) != 0;
}

}  // namespace
}  // namespace saccade::hal::cpu
