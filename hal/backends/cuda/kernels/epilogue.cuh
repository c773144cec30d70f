// Scale, bias, activation, residual and requantisation of sums that are still in registers.
//
// Each stage is one pass over all of a thread's values, so a choice made at run time costs one branch.
#pragma once

#include <type_traits>

#include "hal/backends/cuda/kernels/memory.cuh"

namespace saccade {
namespace hal {
namespace cuda {

template <int N>
using Constant = std::integral_constant<int, N>;

/// Calls `f(start, length)`, both constants, for each run of a thread's `Count` channels.
template <int Count, int ElementBytes, int Start = 0>
struct Runs {
  template <class F>
  SACCADE_DEVICE static void each(F f) {
    constexpr int kLength = run_length(Count, Start, ElementBytes);
    f(Constant<Start>(), Constant<kLength>());
    Runs<Count, ElementBytes, Start + kLength>::each(f);
  }
};
template <int Count, int ElementBytes>
struct Runs<Count, ElementBytes, Count> {
  template <class F>
  SACCADE_DEVICE static void each(F) {}
};

/// e to the power of `factor * x`.
SACCADE_DEVICE float fast_exp(float x, float factor = 1) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * (factor * 1.44269504F)));
  return y;
}

SACCADE_DEVICE float fast_reciprocal(float x) {
  float y;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

/// From sm_75 on. It gives eleven bits for one special-function instruction.
SACCADE_DEVICE float fast_tanh(float x) {
#if SACCADE_SM >= 75
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
#endif
  return x;
}

// SiLU and mish take half of their argument, which the host sees to.

SACCADE_DEVICE float silu_by_tanh(float half) { return fmaf(half, fast_tanh(half), half); }

/// To 0.0016: the cubic is fitted so that (1 + tanh(cubic)) / 2 follows tanh(softplus).
SACCADE_DEVICE float mish_by_tanh(float half) {
  const float cubic = fmaf(fmaf(fmaf(0.03404216F, half, 0.18583968F), half, 1.33330334F), half, 0.21075013F);
  return fmaf(half, fast_tanh(cubic), half);
}

SACCADE_DEVICE float silu_by_exp(float half) {
  return half * fast_reciprocal(fmaf(fast_exp(half, -2), 0.5F, 0.5F));
}

/// tanh(log(1 + u)) = 1 - 2 / (u^2 + 2u + 2)
SACCADE_DEVICE float mish_by_exp(float half) {
  const float u = fast_exp(half, 2);
  return half * fmaf(fast_reciprocal(fmaf(u, u + 2.F, 2.F)), -4.F, 2.F);
}

SACCADE_DEVICE float silu_for_codes(float half) {
  return SACCADE_SM >= 75 ? silu_by_tanh(half) : silu_by_exp(half);
}

/// The codes of two numbers, below the two low bytes of `upper`. ptxas makes one instruction of this.
SACCADE_DEVICE uint32_t convert_two(float first, float second, uint32_t upper) {
#if SACCADE_SM >= 80
  asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %0;"
      : "+r"(upper)
      : "r"(__float2int_rn(second)), "r"(__float2int_rn(first)));
#endif
  return upper;
}

/// The codes of four neighbouring channels, by conversion or by the rule that every backend shares.
SACCADE_DEVICE uint32_t encode_four(const float* v, const Words<4>& gains, const Words<4>& offsets,
                                    bool converts) {
  const auto quantiser = [&](int i) {
    return Quantiser{__uint_as_float(gains.at[i]), __uint_as_float(offsets.at[i])};
  };
  const auto scaled = [&](int i) { return fmaf(v[i], quantiser(i).gain, quantiser(i).offset); };
  const auto bits = [&](int i) { return quantise_bits(v[i], quantiser(i)); };
  return converts ? convert_two(scaled(0), scaled(1), convert_two(scaled(2), scaled(3), 0))
                  : pack_low_bytes(bits(0), bits(1), bits(2), bits(3));
}

/// `sum` and one signed byte of a word.
SACCADE_DEVICE int add_byte(int sum, int word, int byte) {
#if SACCADE_SM >= 61
  return __dp4a(word, 1 << 8 * byte, sum);
#else
  return sum + static_cast<int8_t>(word >> 8 * byte);
#endif
}

/// One thread's values: `Rows` pixels of `Count` channels. `Sharers` threads hold a pixel's neighbouring
/// runs.
/// With `Global`, the numbers are in global memory.
template <int Rows, int Count, int Sharers, bool Global = false>
struct ThreadEpilogue {
  const Epilogue& e;
  const float* numbers;  ///< This thread's first, in a table whose rows are `numbers_pitch` apart.
  int numbers_pitch;
  int first_channel;  ///< Of all the sharers.
  int sharer;
  int pixel[Rows];  ///< Negative where there is none.
  float v[Rows][Count];

  /// `Signs` compiles the 1-bit output in.
  template <bool Signs = false>
  SACCADE_DEVICE void finish() {
    const bool residual = e.residual.data != nullptr;
    uint32_t codes[Rows][Count / 4];
    if (residual && e.type == Type::i8) fetch_codes(codes);  // early, since the wait is long
    scale();
    const auto add_residual = [&] {
      if (e.type == Type::i8)
        add_codes(codes);
      else if (e.type == Type::f16)
        add_floats<2>();
      else
        add_floats<4>();
    };
    if (residual && e.activate_last) add_residual();
    activate</*MayBeLast=*/true>();
    if (residual && !e.activate_last) add_residual();
    if (Signs && e.signs.data != nullptr) {
      if (e.type == Type::i8) store_signs<1>();
      if (e.type == Type::f16) store_signs<2>();
      if (e.output.data == nullptr) return;
    }
    write();
  }

  /// For an activation that is piecewise linear and never falls, and no residual.
  SACCADE_DEVICE void finish_monotonic() {
    const Activation& a = e.activation;
    const float slope = a.kind == Activation::leaky ? a.alpha : 1.F;
    scale();
    if (a.kind == Activation::clip)
      map([&](float x) { return fminf(fmaxf(x, a.alpha), a.beta); });
    else
      map([=](float x) { return x > 0 ? x : x * slope; });
    write();
  }

  SACCADE_DEVICE void scale() {
#pragma unroll
    for (int c = 0; c < Count; c += 4) {
      const Words<4> factors = four_numbers(Epilogue::multiplier, c),
                     biases = four_numbers(Epilogue::bias, c);
#pragma unroll
      for (int i = 0; i < 4; ++i)
#pragma unroll
        for (int r = 0; r < Rows; ++r)
          v[r][c + i] = fmaf(v[r][c + i], __uint_as_float(factors.at[i]), __uint_as_float(biases.at[i]));
    }
  }

  /// Leaves each four codes in the first of their values.
  SACCADE_DEVICE void encode(bool converts) {
#pragma unroll
    for (int c = 0; c < Count; c += 4) {
      const Words<4> gains = four_numbers(Epilogue::gain, c), offsets = four_numbers(Epilogue::offset, c);
#pragma unroll
      for (int r = 0; r < Rows; ++r)
        v[r][c] = __uint_as_float(encode_four(&v[r][c], gains, offsets, converts));
    }
  }

  SACCADE_DEVICE void write() {
    if (e.type == Type::i8) {
      if (rounds_by_conversion(SACCADE_SM) && e.converts)
        encode(true);
      else
        encode(false);
      store<1>();
    } else if (e.type == Type::f16) {
      store<2>();
    } else {
      store<4>();
    }
  }

  SACCADE_DEVICE int channel(int start, int length) const {
    return first_channel + Sharers * start + sharer * length;
  }

  SACCADE_DEVICE Words<4> four_numbers(int row, int c) const {
    const float* at = numbers + row * numbers_pitch + Sharers * c;
    return Global ? load_global<4>(at) : load_words<4>(at);
  }

  template <class F>
  SACCADE_DEVICE void map(F f) {
#pragma unroll
    for (int r = 0; r < Rows; ++r)
#pragma unroll
      for (int c = 0; c < Count; ++c) v[r][c] = f(v[r][c]);
  }

  template <bool MayBeLast = false>
  SACCADE_DEVICE void activate() {
    const float alpha = e.activation.alpha, beta = e.activation.beta;
    if (e.activation.kind == Activation::leaky) return map([=](float x) { return x > 0 ? x : x * alpha; });
    // The host cannot halve a sum that holds a residual. Halving it where that is added makes tiles spill.
    if (MayBeLast && takes_half(e.activation.kind) && e.residual.data != nullptr && e.activate_last)
      map([](float x) { return 0.5F * x; });
    switch (e.activation.kind) {
      default: break;
      case Activation::clip: map([=](float x) { return fminf(fmaxf(x, alpha), beta); }); break;
      case Activation::hard_swish:
        map([](float x) { return x * __saturatef(fmaf(x, 1.F / 6, 0.5F)); });
        break;
      case Activation::logistic: map([](float x) { return fast_reciprocal(1.F + fast_exp(-x)); }); break;
      case Activation::silu:
        if (SACCADE_SM >= 75 && e.type == Type::i8)
          map([](float half) { return silu_by_tanh(half); });
        else
          map([](float half) { return silu_by_exp(half); });
        break;
      case Activation::mish:
        if (SACCADE_SM >= 75 && e.tanh)
          map([](float half) { return mish_by_tanh(half); });
        else
          map([](float half) { return mish_by_exp(half); });
        break;
    }
  }

  template <int N>
  SACCADE_DEVICE Words<N> residual_words(int row, int first, int element_bytes) const {
    const Pixels from{anew(e.residual.data + (first < e.channels ? first * element_bytes : 0)),
                      e.residual.stride};
    return load_global<N>(
        displace(from, max(anew(pixel[row]), 0)));  // what is not stored may be read from anywhere
  }

  SACCADE_DEVICE void fetch_codes(uint32_t (&codes)[Rows][Count / 4]) const {
    Runs<Count, 1>::each([&](auto start, auto length) {
      constexpr int kStart = decltype(start)::value, kWords = decltype(length)::value / 4;
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        const Words<kWords> words = residual_words<kWords>(r, channel(kStart, 4 * kWords), 1);
#pragma unroll
        for (int w = 0; w < kWords; ++w) codes[r][kStart / 4 + w] = words.at[w];
      }
    });
  }

  /// Gives the bits of `v + dequantise(code)` in three instructions: see `kResidualShift`.
  SACCADE_DEVICE void add_codes(const uint32_t (&codes)[Rows][Count / 4]) {
#pragma unroll
    for (int c = 0; c < Count; c += 4) {
      const Words<4> scales = four_numbers(Epilogue::residual_scale, c);
      const Words<4> origins = four_numbers(Epilogue::residual_origin, c);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float scale = __uint_as_float(scales.at[i]), base = -scale * __uint_as_float(kLeastNormal);
#pragma unroll
        for (int r = 0; r < Rows; ++r) {
          const float tiny = __int_as_float(add_byte(origins.at[i], codes[r][c / 4], i));
          v[r][c + i] =
              fmaf(fmaf(tiny, scale, base), __uint_as_float((127 + kResidualShift) << 23), v[r][c + i]);
        }
      }
    }
  }

  template <int Bytes>
  SACCADE_DEVICE void add_floats() {
    Runs<Count, Bytes>::each([&](auto start, auto length) {
      constexpr int kStart = decltype(start)::value, kLength = decltype(length)::value;
      constexpr int kWords = kLength * Bytes / 4;
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        const Words<kWords> words = residual_words<kWords>(r, channel(kStart, kLength), Bytes);
#pragma unroll
        for (int i = 0; i < kLength; ++i) {
          const uint32_t word = words.at[i * Bytes / 4];
          v[r][kStart + i] += Bytes == 4   ? __uint_as_float(word)
                              : i % 2 == 0 ? unpack_halves(word).x
                                           : unpack_halves(word).y;
        }
      }
    });
  }

  /// Runs are whole bytes of signs here: the planner asks for them only with 8 or 16 channels a thread.
  template <int Bytes>
  SACCADE_DEVICE void store_signs() const {
    Runs<Count, Bytes>::each([&](auto start, auto length) {
      constexpr int kStart = decltype(start)::value, kLength = decltype(length)::value;
      const int first = channel(kStart, kLength);
      uint32_t bits[Rows] = {};
#pragma unroll
      for (int c = 0; c < kLength; c += 4) {
        const Words<4> threshold = four_numbers(Epilogue::sign_threshold, kStart + c);
#pragma unroll
        for (int r = 0; r < Rows; ++r)
#pragma unroll
          for (int i = 0; i < 4; ++i)
            if (v[r][kStart + c + i] > __uint_as_float(threshold.at[i])) bits[r] |= 1U << (c + i);
      }
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (pixel[r] < 0 || first >= e.channels) continue;
        char* to = e.signs.at(pixel[r]) + first / 8;
        if (kLength == 16)
          *reinterpret_cast<uint16_t*>(to) = static_cast<uint16_t>(bits[r]);
        else
          *to = static_cast<char>(bits[r]);
      }
    });
  }

  template <int Bytes, int Start, int N>
  SACCADE_DEVICE Words<N> pack(int row) const {
    Words<N> words;
#pragma unroll
    for (int w = 0; w < N; ++w) {
      const auto at = [&](int i) { return v[row][Start + w * 4 / Bytes + i % (4 / Bytes)]; };
      words.at[w] = Bytes == 2 ? pack_halves(at(0), at(1)) : __float_as_uint(at(0));
    }
    return words;
  }

  template <int Bytes>
  SACCADE_DEVICE void store() const {
    Runs<Count, Bytes>::each([&](auto start, auto length) {
      constexpr int kStart = decltype(start)::value, kLength = decltype(length)::value;
      constexpr int kWords = kLength * Bytes / 4;
      const int first = channel(kStart, kLength), bytes = (e.channels - first) * Bytes;
      const Pixels to{anew(e.output.data + first * Bytes), e.output.stride};
      Words<kWords> words[Rows];
#pragma unroll
      for (int r = 0; r < Rows; ++r) words[r] = pack<Bytes, kStart, kWords>(r);
      if (bytes >= 4 * kWords && e.upsample.value == 0) {
#pragma unroll
        for (int r = 0; r < Rows; ++r) store_pixel(to, pixel[r], words[r]);
      } else if (bytes > 0) {
        store_rarely(to, words, bytes);
      }
    });
  }

  /// The last channels of a pixel, and upsampled pixels. The rows shift past one copy of the code.
  template <int N>
  SACCADE_DEVICE void store_rarely(Pixels to, Words<N> (&words)[Rows], int bytes) const {
    int places[Rows];
#pragma unroll
    for (int r = 0; r < Rows; ++r) places[r] = pixel[r];
    const int width = e.upsample.value;
#pragma unroll 1
    for (int turn = 0; turn < Rows; ++turn) {
      if (places[0] >= 0) {
        const int corner = width == 0 ? places[0] : 2 * (places[0] + e.upsample.divide(places[0]) * width);
#pragma unroll 1
        for (int copy = 0; copy < (width == 0 ? 1 : 4); ++copy)
          store_some(to.at(corner + (copy & 1) + (copy & 2) * width), words[0], bytes);
      }
#pragma unroll
      for (int r = 1; r < Rows; ++r) words[r - 1] = words[r], places[r - 1] = places[r];
    }
  }
};

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
