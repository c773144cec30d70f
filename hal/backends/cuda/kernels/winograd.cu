// 3x3 layers of stride 1 by Winograd's F(2x2, 3x3), with `half2`: 16 multiplies for four outputs, not 36.
//
// A 4x4 patch of pixels d and a filter g are each transformed, and multiplied place by place. The products
// are summed over the channels, and the sums transformed back: A' [(G g G') . (B' d B)] A. So each of the 16
// places is a matrix product, of which 16 threads take 8 tiles by 8 filters each. A chunk's sums are made in
// FP16, and added up in FP32.

#include "hal/backends/cuda/kernels/epilogue.cuh"
#include "hal/backends/cuda/kernels/winograd.h"

namespace saccade {
namespace hal {
namespace cuda {

#if SACCADE_SM >= 53
/// Unlike `as_halves`, this never has the compiler take the word apart.
SACCADE_DEVICE __half2 halves_in(uint32_t word) { return *reinterpret_cast<const __half2*>(&word); }

class Winograd {
 public:
  SACCADE_DEVICE Winograd(const WinogradParams& params, char* memory) : p(params), shared(memory) {}

  /// There is one chunk's room in shared memory. The multiprocessor's other block hides this one's waits.
  SACCADE_DEVICE void run() const {
    const Patch patch(p, blockIdx.x * kWinogradTiles + threadIdx.x / kPairs, threadIdx.x % kPairs);
    const int chunks = (p.channels + kWinogradChunk - 1) / kWinogradChunk;
    const char* weights = displace(p.weights + threadIdx.x * kUnit, blockIdx.y * chunks, kHalfShared);
    float sums[8][8] = {};
    await_inputs();
#pragma unroll 1
    for (int first = 0; first < p.channels; first += kWinogradChunk, weights += kHalfShared) {
      __half2 pixels[4][4];
      patch.load(pixels, first);
      Words<4> copied[kCopies];
#pragma unroll
      for (int i = 0; i < kCopies; ++i) copied[i] = load_global<4>(weights + i * kWinogradThreads * kUnit);
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kCopies; ++i)
        reinterpret_cast<Words<4>*>(shared + kHalfShared)[i * kWinogradThreads + threadIdx.x] = copied[i];
      put_transformed(pixels);
      __syncthreads();
      multiply(sums);
    }
    finish(sums);
  }

 private:
  static constexpr int kPairs = kWinogradChunk / 2, kHalfShared = kWinogradShared / 2;
  static constexpr int kPlaceBytes = 4 * kWinogradTiles, kPairBytes = kWinogradPlaces * kPlaceBytes;
  static constexpr int kCopies = kHalfShared / (kWinogradThreads * kUnit);

  /// Of a tile's first output.
  struct Corner {
    int image, y, x;

    SACCADE_DEVICE Corner(const WinogradParams& p, int tile) {
      const int row = p.tiles_across.divide(tile);
      image = p.tiles_down.divide(row);
      y = 2 * (row - image * p.tiles_down.value), x = 2 * (tile - row * p.tiles_across.value);
    }
  };

  /// One pair of channels of a tile's 4x4 pixels.
  class Patch {
   public:
    SACCADE_DEVICE Patch(const WinogradParams& params, int tile, int pair) : p(params), channel(2 * pair) {
      const Corner corner(p, tile);
      const int top = corner.y - p.pad_top, left = corner.x - p.pad_left;
      from = p.input.at(static_cast<int>((corner.image * p.height + top) * p.width + left)) + 4 * pair;
      uint32_t columns = 0;
#pragma unroll
      for (int x = 0; x < 4; ++x) columns |= left + x < p.width ? 1U << x : 0;
#pragma unroll
      for (int y = 0; y < 4; ++y) inside |= top + y < p.height && tile < p.tiles ? columns << 4 * y : 0;
    }

    SACCADE_DEVICE void load(__half2 (&pixels)[4][4], int first_channel) const {
      const uint32_t present = anew(first_channel + channel < p.channels ? static_cast<int>(inside) : 0);
      const int to_next_row = (static_cast<int>(p.width) - 3) * p.input.stride;
      const char* pixel = from + 2 * first_channel;
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        pixels[i / 4][i % 4] = halves_in((present >> i & 1) != 0 ? load_global<1>(pixel).at[0] : 0);
        pixel = anew(pixel + (i % 4 == 3 ? to_next_row : p.input.stride));
      }
    }

   private:
    const WinogradParams& p;
    int channel;
    const char* from;
    uint32_t inside = 0;  ///< A bit for each pixel.
  };

  /// B' times four numbers.
  SACCADE_DEVICE static void transform(__half2& a, __half2& b, __half2& c, __half2& d) {
    const __half2 sum = __hadd2(b, c), difference = __hsub2(c, b);
    a = __hsub2(a, c), d = __hsub2(b, d), b = sum, c = difference;
  }

  /// As [pair][place][tile]. Each pair has its fours of tiles in another order, so that no bank is met twice.
  SACCADE_DEVICE void put_transformed(__half2 (&v)[4][4]) const {
    const int pair = threadIdx.x % kPairs, tile = threadIdx.x / kPairs;
    char* to = shared + pair * kPairBytes + (4 * tile ^ pair * kUnit);
#pragma unroll
    for (int x = 0; x < 4; ++x) transform(v[0][x], v[1][x], v[2][x], v[3][x]);
#pragma unroll
    for (int y = 0; y < 4; ++y) {
      transform(v[y][0], v[y][1], v[y][2], v[y][3]);
#pragma unroll
      for (int x = 0; x < 4; ++x) *reinterpret_cast<__half2*>(to + (4 * y + x) * kPlaceBytes) = v[y][x];
    }
  }

  /// A thread has a place, eight neighbouring weights, and four tiles from each half of the block's.
  SACCADE_DEVICE void multiply(float (&sums)[8][8]) const {
    const int tiles = anew(threadIdx.x / 16 * kPlaceBytes + threadIdx.x / 4 % 4 * kUnit);
    const char* weights = shared + kHalfShared + threadIdx.x / 16 * kPlaceBytes + threadIdx.x % 4 * kUnit;
    __half2 short_sums[8][4];
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      Words<4> a[2], b[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        a[i] = load_words<4>(shared + pair * kPairBytes + (tiles ^ (pair ^ 4 * i) * kUnit));
        b[i] = load_words<4>(weights + pair * kPairBytes + i * kPlaceBytes / 2);
      }
#pragma unroll
      for (int channel = 0; channel < 2; ++channel)
#pragma unroll
        for (int t = 0; t < 8; ++t) {
          const __half2 both = halves_in(a[t / 4].at[t % 4]);
          const __half2 x = channel == 0 ? __low2half2(both) : __high2half2(both);
#pragma unroll
          for (int f = 0; f < 4; ++f) {
            const __half2 w = halves_in(b[channel].at[f]);
            short_sums[t][f] = pair + channel == 0 ? __hmul2(x, w) : __hfma2(x, w, short_sums[t][f]);
          }
        }
    }
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      const float2 two = __half22float2(short_sums[i / 4][i % 4]);
      sums[i / 4][i % 4 * 2] += two.x, sums[i / 4][i % 4 * 2 + 1] += two.y;
    }
  }

  /// A' m A, for four filters of one tile, whose places are `kWinogradThreads / 2` apart.
  SACCADE_DEVICE static void transform_back(const Words<4>* places, float (&outputs)[4][4]) {
#pragma unroll
    for (int y = 0; y < 4; ++y) {
      Words<4> m[4];
#pragma unroll
      for (int x = 0; x < 4; ++x) m[x] = places[(4 * y + x) * kWinogradThreads / 2];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int x = i / 4, c = i % 4;
        const auto at = [&](int place) { return __uint_as_float(m[place].at[c]); };
        const float value = x == 0 ? at(0) + at(1) + at(2) : at(1) - at(2) - at(3);
        if (y < 3) outputs[x][c] = y == 0 ? value : outputs[x][c] + value;
        if (y > 0) outputs[2 + x][c] = y == 1 ? value : outputs[2 + x][c] - value;
      }
    }
  }

  /// The places meet in shared memory, which holds half of the filters. Half of the threads take each half.
  SACCADE_DEVICE void finish(const float (&sums)[8][8]) const {
    constexpr int kReaders = kWinogradThreads / 2;
    const int half = threadIdx.x / kReaders, reader = threadIdx.x % kReaders;
    const int piece = blockIdx.y * kWinogradFilters / 4 + 4 * half + reader % 4;
    const float* numbers = p.epilogue.numbers + piece * Epilogue::kRows * 4;
    ThreadEpilogue<4, 4, 1> epilogue{p.epilogue, numbers, 4, 4 * piece, 0};
#pragma unroll
    for (int round = 0; round < 2; ++round) {
      __syncthreads();
#pragma unroll
      for (int t = 0; t < 8; ++t) {
        const float* four = &sums[t][4 * round];
        reinterpret_cast<float4*>(shared)[threadIdx.x / 16 * kReaders + 16 * t + threadIdx.x % 16] =
            make_float4(four[0], four[1], four[2], four[3]);
      }
      __syncthreads();
      if (half == round) transform_back(reinterpret_cast<const Words<4>*>(shared) + reader, epilogue.v);
    }

    const int t = reader / 16, tile = blockIdx.x * kWinogradTiles + t / 4 * 16 + reader / 4 % 4 * 4 + t % 4;
    if (tile >= p.tiles || 4 * piece >= p.epilogue.channels) return;
    if (p.pooled) {  // The epilogue never falls as a sum rises, so pooling can come first.
      ThreadEpilogue<1, 4, 1> pooled{p.epilogue, numbers, 4, 4 * piece, 0, {tile}};
#pragma unroll
      for (int c = 0; c < 4; ++c)
        pooled.v[0][c] =
            fmaxf(fmaxf(epilogue.v[0][c], epilogue.v[1][c]), fmaxf(epilogue.v[2][c], epilogue.v[3][c]));
      return pooled.finish_monotonic();
    }
    const Corner corner(p, tile);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int y = corner.y + i / 2, x = corner.x + i % 2;
      epilogue.pixel[i] = y < p.output_height && x < p.output_width
                              ? (corner.image * p.output_height + y) * p.output_width + x
                              : -1;
    }
    epilogue.finish();
  }

  const WinogradParams& p;
  char* shared;
};
#endif

/// Empty on an architecture that lacks the instruction, where the planner never chooses it.
__global__ void __launch_bounds__(kWinogradThreads, 2) winograd(const WinogradParams p) {
#if SACCADE_SM >= 53
  Winograd(p, dynamic_shared()).run();
#endif
}

Kernel winograd_kernel() { return reinterpret_cast<Kernel>(winograd); }

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
