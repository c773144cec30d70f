// Attention with an online softmax, as in FlashAttention. A block takes the keys a chunk at a time, and each
// of its warps keeps 16 queries' largest scores, totals and weighted values in registers.
//
// Both products read both operands from shared memory, as rows that run along the sum. So one kernel serves
// every multiply instruction, each of which leaves a thread the share of the sums that multiply.cuh
// describes.

#include <type_traits>

#include "hal/backends/cuda/kernels/attention.h"
#include "hal/backends/cuda/kernels/multiply.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

using Params = AttentionParams;
constexpr int kThreads = 32 * Params::kWarps;
/// A chunk has as many keys as fill so many bytes.
constexpr int kChunkBytes = 128;

/// From one row to the next. The spare unit puts eight neighbouring rows in different banks.
SACCADE_PORTABLE constexpr int pitch_of(int row_bytes) { return row_bytes + kUnit; }

// Each `add<Bytes>` adds to `sums` the products of 16 rows at `a` with Width * 4 rows at `b`, of so many
// bytes. The four threads that share a row of the sums have lanes that differ in the bits kNear and kFar.
// Those are enumerators, since nvcc warns of a constant that an older GPU's code leaves unused.

template <class Mma>
struct TileProducts : MmaLanes {
  enum : int { kSm = Mma::kSm, kElementBytes = 2, kNear = 1, kFar = 2 };

  template <int Bytes, int Width>
  SACCADE_DEVICE static void add(float (&sums)[2][Width], const char* a, const char* b, int lane) {
    const int own = group(lane) * pitch_of(Bytes) + 4 * quad(lane);
    const auto word = [&](const char* rows, int row, int byte) {
      return load_words<1>(rows + own + row * pitch_of(Bytes) + byte).at[0];
    };
#pragma unroll
    for (int k = 0; k < Bytes; k += 2 * kUnit) {
      const uint32_t rows[4] = {word(a, 0, k), word(a, 8, k), word(a, 0, k + kUnit), word(a, 8, k + kUnit)};
#pragma unroll
      for (int n = 0; n < Width; n += 2)
        Mma::run(sums[0][n], sums[0][n + 1], sums[1][n], sums[1][n + 1], rows, word(b, 4 * n, k),
                 word(b, 4 * n, k + kUnit));
    }
  }
};

struct XavierProducts : Hmma884 {
  enum : int { kNear = 2, kFar = 8 };

  template <int Bytes, int Width>
  SACCADE_DEVICE static void add(float (&sums)[2][Width], const char* a, const char* b, int lane) {
    a += operand_row(lane, 0) * pitch_of(Bytes);
    b += ((lane >> 4) * 8 + 2 * quad(lane) + (lane & 1)) * pitch_of(Bytes);
#pragma unroll
    for (int k = 0; k < Bytes; k += kUnit) {
      const Words<4> row = load_words<4>(a + k);
#pragma unroll
      for (int n = 0; n < Width; n += 4) {
        const Words<4> column = load_words<4>(b + 4 * n * pitch_of(Bytes) + k);
        run(sums[0], sums[1], n, row.at[0], row.at[1], column.at[0], column.at[1]);
        run(sums[0], sums[1], n, row.at[2], row.at[3], column.at[2], column.at[3]);
      }
    }
  }
};

template <int ElementBytes>
struct ScalarProducts : MmaLanes {
  static constexpr int kSm = 50, kElementBytes = ElementBytes, kNear = 1, kFar = 2;

  SACCADE_DEVICE static float dot(Words<4> a, Words<4> b, float sum) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (ElementBytes == 4) {
        sum = fmaf(__uint_as_float(a.at[i]), __uint_as_float(b.at[i]), sum);
      } else {
        const float2 x = unpack_halves(a.at[i]), y = unpack_halves(b.at[i]);
        sum = fmaf(x.y, y.y, fmaf(x.x, y.x, sum));
      }
    }
    return sum;
  }

  template <int Bytes, int Width>
  SACCADE_DEVICE static void add(float (&sums)[2][Width], const char* a, const char* b, int lane) {
    a += group(lane) * pitch_of(Bytes);
    b += 2 * quad(lane) * pitch_of(Bytes);
#pragma unroll 1
    for (int k = 0; k < Bytes; k += kUnit) {
      const Words<4> top = load_words<4>(a + k), bottom = load_words<4>(a + 8 * pitch_of(Bytes) + k);
#pragma unroll
      for (int n = 0; n < Width; ++n) {
        const Words<4> column = load_words<4>(b + (n / 2 * 8 + n % 2) * pitch_of(Bytes) + k);
        sums[0][n] = dot(top, column, sums[0][n]);
        sums[1][n] = dot(bottom, column, sums[1][n]);
      }
    }
  }
};

/// A thread's words of some tokens of one head, on their way from global to shared memory. Those past the
/// head's channels, or past the last token, are zeros.
template <int Rows, int RowBytes>
struct Transfer {
  static constexpr int kRowWords = RowBytes / 4, kWords = Rows * kRowWords / kThreads;
  uint32_t words[kWords];

  SACCADE_DEVICE static int row(int i) {
    return static_cast<int>(threadIdx.x) / kRowWords + i * (kThreads / kRowWords);
  }
  SACCADE_DEVICE static int byte() { return static_cast<int>(threadIdx.x) % kRowWords * 4; }

  SACCADE_DEVICE void fetch(Pixels from, int first, int tokens, int head, int head_bytes) {
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      words[i] = 0;
      if (row(i) < tokens && byte() < head_bytes)
        words[i] = load_global<1>(from.at(first + row(i)) + head * head_bytes + byte()).at[0];
    }
  }

  SACCADE_DEVICE void put(char* to) const {
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      *reinterpret_cast<Words<1>*>(to + row(i) * pitch_of(RowBytes) + byte()) = {{words[i]}};
  }

  /// With a row for each channel.
  template <int ElementBytes>
  SACCADE_DEVICE void put_transposed(char* to) const {
    to += byte() / ElementBytes * pitch_of(kChunkBytes);
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      char* at = to + row(i) * ElementBytes;
      if (ElementBytes == 4) {
        *reinterpret_cast<Words<1>*>(at) = {{words[i]}};
      } else {
        *reinterpret_cast<uint16_t*>(at) = static_cast<uint16_t>(words[i]);
        *reinterpret_cast<uint16_t*>(at + pitch_of(kChunkBytes)) = static_cast<uint16_t>(words[i] >> 16);
      }
    }
  }
};

/// One warp's 16 queries.
template <class Products, int Depth>
struct Attender {
  static constexpr int kSize = Products::kElementBytes, kKeys = kChunkBytes / kSize,
                       kRowBytes = Depth * kSize;

  struct alignas(kUnit) Shared {
    char queries[Params::kQueries * pitch_of(kRowBytes)];
    char keys[kKeys * pitch_of(kRowBytes)];
    char values[Depth * pitch_of(kChunkBytes)];
    char weights[Params::kQueries * pitch_of(kChunkBytes)];
  };

  int warp, lane;
  // For the thread's two rows. A total is only of its own columns until the end.
  float peaks[2], totals[2], sums[2][Depth / 4];

  SACCADE_DEVICE Attender()
      : warp(warp_index()), lane(lane_index()), peaks{-INFINITY, -INFINITY}, totals{}, sums{} {}

  SACCADE_DEVICE int row(int half) const { return 16 * warp + Products::group(lane) + 8 * half; }
  SACCADE_DEVICE int column(int n) const { return n / 2 * 8 + 2 * Products::quad(lane) + n % 2; }

  /// `keys` is how many are left, of which the chunk has the first.
  SACCADE_DEVICE void take_chunk(Shared& shared, int keys, float scale) {
    float scores[2][kKeys / 4] = {};
    Products::template add<kRowBytes>(scores, shared.queries + 16 * warp * pitch_of(kRowBytes), shared.keys,
                                      lane);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float peak = peaks[half];
#pragma unroll
      for (int n = 0; n < kKeys / 4; ++n) {
        scores[half][n] = column(n) < keys ? scores[half][n] * (scale * 1.44269504F) : -INFINITY;
        peak = fmaxf(peak, scores[half][n]);
      }
      peak = fmaxf(peak, __shfl_xor_sync(~0U, peak, Products::kNear));
      peak = fmaxf(peak, __shfl_xor_sync(~0U, peak, Products::kFar));
      const float fade = exp2f(peaks[half] - peak);
      peaks[half] = peak;
      totals[half] *= fade;
#pragma unroll
      for (int n = 0; n < Depth / 4; ++n) sums[half][n] *= fade;
#pragma unroll
      for (int n = 0; n < kKeys / 4; n += 2) {
        const float first = exp2f(scores[half][n] - peak), second = exp2f(scores[half][n + 1] - peak);
        totals[half] += first + second;
        char* to = shared.weights + row(half) * pitch_of(kChunkBytes) + column(n) * kSize;
        if (kSize == 2)
          *reinterpret_cast<Words<1>*>(to) = {{pack_halves(first, second)}};
        else
          *reinterpret_cast<Words<2>*>(to) = {{__float_as_uint(first), __float_as_uint(second)}};
      }
    }
    __syncthreads();
    Products::template add<kChunkBytes>(sums, shared.weights + 16 * warp * pitch_of(kChunkBytes),
                                        shared.values, lane);
  }

  SACCADE_DEVICE void run(const Params& p, Shared& shared) {
    const int sample = blockIdx.z, window = blockIdx.y / p.heads, head = blockIdx.y % p.heads;
    const int skipped = blockIdx.x * Params::kQueries, queries = p.window_queries - skipped;
    const int first_query = window * p.window_queries + skipped;
    const int first_key = (sample * p.windows + window) * p.window_keys;

    Transfer<Params::kQueries, kRowBytes> own;
    Transfer<kKeys, kRowBytes> keys, values;
    const auto fetch_chunk = [&](int done) {
      keys.fetch(p.keys, first_key + done, p.window_keys - done, head, p.key_depth * kSize);
      values.fetch(p.values, first_key + done, p.window_keys - done, head, p.value_depth * kSize);
    };
    own.fetch(p.queries, sample * p.windows * p.window_queries + first_query, queries, head,
              p.key_depth * kSize);
    fetch_chunk(0);
    own.put(shared.queries);
    for (int done = 0; done < p.window_keys; done += kKeys) {
      keys.put(shared.keys);
      values.template put_transposed<kSize>(shared.values);
      __syncthreads();
      fetch_chunk(done + kKeys);  // It arrives while this one is multiplied.
      take_chunk(shared, p.window_keys - done, p.scale);
      __syncthreads();
    }

#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float total = totals[half];
      total += __shfl_xor_sync(~0U, total, Products::kNear);
      total += __shfl_xor_sync(~0U, total, Products::kFar);
      const float share = 1.F / total;
#pragma unroll
      for (int n = 0; n < Depth / 4; ++n)
        if (row(half) < queries && column(n) < p.value_depth)
          p.output.store(sample, first_query + row(half), head * p.value_depth + column(n),
                         sums[half][n] * share);
    }
  }
};

template <class Products, int Depth>
SACCADE_DEVICE void attend(const Params& p, std::true_type /*available*/) {
  __shared__ typename Attender<Products, Depth>::Shared shared;
  await_inputs();
  Attender<Products, Depth>().run(p, shared);
}

template <class Products, int Depth>
SACCADE_DEVICE void attend(const Params&, std::false_type /*available*/) {}

/// Empty on an architecture that lacks the instruction, where the planner never chooses it.
template <class Products, int Depth>
__global__ void __launch_bounds__(kThreads, 2) attention(const Params p) {
  attend<Products, Depth>(p, std::integral_constant<bool, (SACCADE_SM >= Products::kSm)>());
}

template <class Products>
Kernel attention_of_depth(int depth) {
  if (depth <= 16) return reinterpret_cast<Kernel>(&attention<Products, 16>);
  if (depth <= 32) return reinterpret_cast<Kernel>(&attention<Products, 32>);
  return reinterpret_cast<Kernel>(&attention<Products, Params::kMostDepth>);
}

}  // namespace

Kernel attention_kernel(Multiply multiply, int depth) {
  switch (multiply) {
    case Multiply::fp16_m16n8k16: return attention_of_depth<TileProducts<Hmma16816>>(depth);
    case Multiply::fp16_m16n8k8: return attention_of_depth<TileProducts<Hmma1688>>(depth);
    case Multiply::fp16_m8n8k4: return attention_of_depth<XavierProducts>(depth);
    case Multiply::fp16_half2: return attention_of_depth<ScalarProducts<2>>(depth);
    default: return attention_of_depth<ScalarProducts<4>>(depth);
  }
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
