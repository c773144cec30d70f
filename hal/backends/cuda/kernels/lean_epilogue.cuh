// The epilogue of the common INT8 layer, as straight code for each activation.
#pragma once

#include "hal/backends/cuda/kernels/epilogue.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// Beyond any pixel, also with a row or a tile's corner added.
constexpr int kNoPixel = 1 << 30;

/// Those that a kernel has the code for. With `logits` there is none, and the output is FP32.
enum class Activations { leaky, smooth, all, logits };

/// Turns a thread's sums, of `Rows` pixels by `Count` channels, into codes. It takes four channels at a time
/// through every stage, so that the conversions and special functions, which are slow, lie among the rest.
/// `Sm` is the architecture that the kernel is for, whose mish every kernel must share.
template <int Rows, int Count, int Sm, Activations Has = Activations::all>
class LeanEpilogue {
 public:
  using Sums = int[Rows][Count];

  /// `own_numbers` is this thread's first, in a table for one warp's channels.
  SACCADE_DEVICE LeanEpilogue(const Epilogue& epilogue, const float* own_numbers, int first_channel,
                              int own_quad)
      : e(epilogue), numbers(own_numbers), first(first_channel), quad(own_quad) {}

  unsigned pixel[Rows];
  unsigned end;  ///< The pixels from this one on are not in the output.

  /// Where a thread's channels are one run.
  SACCADE_DEVICE bool past_last_channel() const { return first + quad * Count >= e.channels; }

  SACCADE_DEVICE void fetch_residual() {
    each_run([&](int channel, auto start, auto length) {
      constexpr int kStart = decltype(start)::value / 4, kLength = decltype(length)::value / 4;
      const Pixels from{anew(e.residual.data + channel), e.residual.stride};
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        const Words<kLength> words = load_global<kLength>(displace(from, min(pixel[r], end - 1)));
#pragma unroll
        for (int w = 0; w < kLength; ++w) codes[kStart + w][r][0] = words.at[w];
      }
    });
    __syncwarp();  // or the compiler moves the loads down to their use, where every warp then waits for them
  }

  SACCADE_DEVICE void prefetch_residual() const {
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      prefetch(displace(e.residual, min(pixel[r], end - 1)) + first + quad * Count);
  }

  /// For a layer with no residual.
  SACCADE_DEVICE void finish(const Sums& sums) {
    with_activation([&](auto activation) {
#pragma unroll
      for (int word = 0; word < kWords; ++word)
        encode(activated(sums, word, activation), word, !std::is_same<decltype(activation), Leaky>::value);
    });
    store();
  }

  /// The same in less code, and with any residual, which must have been fetched.
  SACCADE_DEVICE void finish_in_stages(const Sums& sums, bool stores) {
    float values[kWords][Rows][4];
    const auto keep = [&](const Four& four, int word) {
#pragma unroll
      for (int i = 0; i < 4 * Rows; ++i) values[word][i / 4][i % 4] = four.v[i / 4][i % 4];
    };
    const auto kept = [&](int word) {
      Four four = four_of(word);
#pragma unroll
      for (int i = 0; i < 4 * Rows; ++i) four.v[i / 4][i % 4] = values[word][i / 4][i % 4];
      return four;
    };
    with_activation([&](auto activation) {
#pragma unroll
      for (int word = 0; word < kWords; ++word) keep(activated(sums, word, activation), word);
    });
    if (e.residual.data != nullptr) {
#pragma unroll
      for (int word = 0; word < kWords; ++word) {
        Four four = kept(word);
        four.add_codes(codes[word]);
        keep(four, word);
      }
    }
    const auto encode_all = [&](bool smooth) {
#pragma unroll
      for (int word = 0; word < kWords; ++word) encode(kept(word), word, smooth);
    };
    if (rounds_by_conversion(Sm) && (Has == Activations::smooth || (Has == Activations::all && e.converts)))
      encode_all(true);
    else
      encode_all(false);
    if (stores) store();
  }

  /// Four neighbouring channels, once they are made.
  SACCADE_DEVICE uint32_t code(int row, int word) const { return codes[word][row][0]; }

  SACCADE_DEVICE void finish_logits(const Sums& sums) const {
#pragma unroll
    for (int word = 0; word < kWords; ++word) {
      const Four four = activated(sums, word, [](float x) { return x; });
      const int channel = first + 16 * word + 4 * quad;
      const Pixels to{anew(e.output.data + 4 * channel), e.output.stride};
#pragma unroll
      for (int r = 0; r < Rows; ++r)
        if (pixel[r] < end)
          store_floats(displace(to, pixel[r]), four.template pack<4, 0, 4>(r), e.channels - channel);
    }
  }

  /// For sums that have been pooled.
  SACCADE_DEVICE void finish_leaky(const Sums& sums) {
#pragma unroll
    for (int word = 0; word < kWords; ++word)
      encode(activated(sums, word, Leaky{e.activation.alpha}), word, false);
    store();
  }

  /// Once the codes are made, stores the largest of each four rows, which are a 2x2 window. `width` is the
  /// pool's.
  SACCADE_DEVICE void store_pooled(Pixels output, Divisor width) const {
    each_run([&](int channel, auto start, auto length) {
      constexpr int kStart = decltype(start)::value / 4, kLength = decltype(length)::value / 4;
      const Pixels to{anew(output.data + channel), output.stride};
#pragma unroll
      for (int r = 0; r + 3 < Rows; r += 4) {
        Words<kLength> words;
#pragma unroll
        for (int w = 0; w < kLength; ++w) {
          const auto at = [&](int row) { return code(r + row, kStart + w); };
          words.at[w] = __vmaxs4(__vmaxs4(at(0), at(1)), __vmaxs4(at(2), at(3)));
        }
        const int y = width.divide(pixel[r] / 4);
        store_pixel(to, pixel[r] / 2 - y * width.value, words, end / 4);
      }
    });
  }

 private:
  static constexpr int kWords = Count / 4;
  using Four = ThreadEpilogue<Rows, 4, 4>;

  /// The slope is from 0 to 1.
  struct Leaky {
    float slope;
    SACCADE_DEVICE float operator()(float x) const { return fmaxf(x, x * slope); }
  };

  template <class F>
  SACCADE_DEVICE void with_activation(F f) const {
    if (Has != Activations::leaky && e.activation.kind == Activation::silu)
      f([](float half) { return silu_for_codes(half); });
    else if (Has == Activations::smooth || (Has == Activations::all && e.activation.kind == Activation::mish))
      f([](float half) { return Sm >= 75 ? mish_by_tanh(half) : mish_by_exp(half); });
    else
      f(Leaky{e.activation.alpha});
  }

  template <class F>
  SACCADE_DEVICE void each_run(F f) const {
    Runs<Count, 1>::each([&](auto start, auto length) {
      f(first + 4 * decltype(start)::value + quad * decltype(length)::value, start, length);
    });
  }

  SACCADE_DEVICE Four four_of(int word) const { return {e, numbers + 16 * word, 4 * Count}; }

  template <class F>
  SACCADE_DEVICE Four activated(const Sums& sums, int word, F activation) const {
    Four four = four_of(word);
#pragma unroll
    for (int i = 0; i < 4 * Rows; ++i)
      four.v[i / 4][i % 4] = static_cast<float>(sums[i / 4][4 * word + i % 4]);
    four.scale();
    four.map(activation);
    return four;
  }

  SACCADE_DEVICE void encode(Four four, int word, bool smooth) {
    four.encode(smooth && rounds_by_conversion(Sm));
#pragma unroll
    for (int r = 0; r < Rows; ++r) codes[word][r][0] = __float_as_uint(four.v[r][0]);
  }

  SACCADE_DEVICE void store() const {
    each_run([&](int channel, auto start, auto length) {
      constexpr int kStart = decltype(start)::value / 4, kLength = decltype(length)::value / 4;
      const Pixels to{anew(e.output.data + channel), e.output.stride};
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        Words<kLength> words;
#pragma unroll
        for (int w = 0; w < kLength; ++w) words.at[w] = codes[kStart + w][r][0];
        store_pixel(to, pixel[r], words, end);
      }
    });
  }

  const Epilogue& e;
  const float* numbers;
  int first, quad;
  uint32_t codes[kWords][Rows][1];  ///< The residual's, and then the output's.
};

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
