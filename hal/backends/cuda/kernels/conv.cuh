// Convolution as an implicit matrix product, for every multiply instruction.
//
// A block owns some output channels, and works through rectangles of output pixels ("tiles"). For each chunk
// of the input's channels it copies the tile's patch of input pixels to shared memory ONCE, padding included,
// and every tap of the window then reads that patch at an offset. A 3x3 layer thus asks L2 for about a
// seventh of the activations that a copy for each tap would, and the inner loop has no bounds to test.
//
// The images of a batch are stacked into one tall image, so that small maps fill whole tiles. Copies run
// ahead of the sums by `stages - 1` chunks, also from one tile into the next.
#pragma once

#include "hal/backends/cuda/kernels/epilogue.cuh"
#include "hal/backends/cuda/kernels/loader.cuh"
#include "hal/backends/cuda/kernels/multiply.cuh"

namespace saccade {
namespace hal {
namespace cuda {

template <int WarpsM, int WarpsN, int WarpsK, int M, int N, int Blocks>
struct Tile {
  static constexpr int kWarpsM = WarpsM, kWarpsN = WarpsN, kWarpsK = WarpsK, kM = M, kN = N, kBlocks = Blocks;
  static constexpr int kThreads = 32 * WarpsM * WarpsN * WarpsK;
  static constexpr int kGroup = 8 * N;  ///< A warp's channels.
  /// The epilogue takes so many of a thread's rows at a time, or a tile's code would outgrow the instruction
  /// cache.
  static constexpr int kPassRows = M * N <= 20 ? 2 * M : 2;
};

/// Volatile, so that the compiler converts a sum inside the branch of `fetch` that picks it. The conversion
/// then doubles as the copy into the pass's registers, which would otherwise be an instruction of its own.
SACCADE_DEVICE float sum_as_float(int sum) {
  float value;
  asm volatile("cvt.rn.f32.s32 %0, %1;" : "=f"(value) : "r"(sum));
  return value;
}
SACCADE_DEVICE float sum_as_float(float sum) {
  asm volatile("" : "+f"(sum));
  return sum;
}

template <class Mul, class T>
struct Convolution {
  static constexpr int M = T::kM, N = T::kN, kSets = (M + 1) / 2;
  static constexpr bool kListed = Mul::kMatrixLoads && takes_list(T::kWarpsK, M, N);
  static constexpr bool kStaggers = kListed && Mul::Copy::kAsynchronous && T::kThreads == 256;
  /// Whether weights are copied between the steps of the sum.
  static constexpr bool kTicks = kListed && Mul::Copy::kAsynchronous && N == 8;
  using Sum = typename Mul::Sum;
  using Copy = typename Mul::Copy;
  using Sums = Sum[2 * M][2 * N];
  const ConvParams& p;
  char* shared;
  unsigned warp;
  int lane, warp_m, warp_n, warp_k;

  SACCADE_DEVICE Convolution(const ConvParams& params, char* memory) : p(params), shared(memory) {
    warp = warp_index();
    lane = lane_index();
    warp_m = T::kWarpsM == 1 ? 0 : warp % T::kWarpsM;
    warp_n = T::kWarpsN == 1 ? 0 : warp / T::kWarpsM % T::kWarpsN;
    warp_k = T::kWarpsK == 1 ? 0 : warp / (T::kWarpsM * T::kWarpsN);
  }

  SACCADE_DEVICE void run() const {
    Loader<Mul, T> loader(p, shared, warp, lane);
    loader.copy_numbers();
    loader.find_strands();
    fill_offsets();
    prefetch(p.ahead);
    if (!Copy::kAsynchronous) await_inputs();
#pragma unroll 1
    for (int ahead = 1; Copy::kAsynchronous && ahead < p.stages; ++ahead) {
      if (!loader.finished()) {
        loader.prepare();
        loader.copy_weights();
        if (ahead == 1) await_inputs(p.brief);
        loader.copy_pixels();
        loader.advance();
      }
      Copy::commit();
    }

    int patch = p.patches.first, weights = p.weight_slots.first;
#pragma unroll 1
    for (int tile = blockIdx.y; tile < p.tiles; tile += gridDim.y) {
      int rows[M * Mul::kReads], pixels[kSets];
      find_rows(rows, pixels, tile);
      Sums sums = {};
#pragma unroll 1
      for (int left = p.chunks; left > 0; --left) {
        const int steps = left == 1 ? p.last_steps : p.chunk_steps;
        const bool loads = !loader.finished();
        if (loads) loader.prepare();
        Copy::wait(p.stages - 2);
        __syncthreads();
        // Half of the warps begin with some steps, so that the tensor cores have work while the others copy.
        const int lead = kStaggers && p.listed ? min(4, steps & ~1) : 0, early = warp >= 4 ? lead : 0;
        if (kStaggers && early > 0)
          Mul::template listed_chunk<M, N>(sums, rows, operands(patch, weights, 0, early), 0, [] {});
        int ticks = 0;
        if (loads) {
          loader.copy_pixels();
          // The warps that share a group's weights must agree on the number of ticks, or they would leave
          // gaps.
          const int paced_steps = steps - (T::kWarpsM == 4 ? early : lead);
          ticks = loader.copy_weights(kTicks && p.listed ? paced_steps >> 1 : 0);
          loader.advance();
        }
        if (!Copy::kAsynchronous) __syncthreads();  // there is just one stage
        multiply(sums, rows, operands(patch, weights, T::kWarpsK > 1 ? warp_k : early, steps),
                 kTicks ? ticks : 0, [&] { loader.tick(); });
        Copy::commit();
        turn(patch, p.patches);
        turn(weights, p.weight_slots);
      }
      if (tile + gridDim.y >= p.tiles) release_next();
      if (T::kWarpsK > 1) gather_sums(sums);
      const bool finishes = warp_k == 0 && first_channel() < p.epilogue.channels;
      if (finishes && pooling())
        finish_pooled(sums, pixels);
      else if (finishes)
        finish(sums, pixels);
    }
  }

  SACCADE_DEVICE bool pooling() const { return M % 2 == 0 && !Mul::kBits && p.pool_pitch != 0; }
  SACCADE_DEVICE int first_channel() const { return (blockIdx.x * T::kWarpsN + warp_n) * T::kGroup; }

  SACCADE_DEVICE int* offsets() const { return reinterpret_cast<int*>(shared + p.offsets_at); }

  SACCADE_DEVICE void fill_offsets() const {
    if (p.narrow_bytes != 0 || (kListed && p.listed)) return;
#pragma unroll 1
    for (int unit = threadIdx.x; unit < 2 * (p.chunk_steps + T::kWarpsK); unit += T::kThreads)
      offsets()[unit] = unit_offset(p, unit);
  }

  SACCADE_DEVICE Operands operands(int patch, int weights, int first_step, int steps) const {
    return {p, shared + patch, shared + weights + warp_n * p.group_bytes, offsets(), first_step, steps, lane};
  }

  template <class Tick>
  SACCADE_DEVICE void multiply(Sums& sums, const int (&rows)[M * Mul::kReads], const Operands& in, int ticks,
                               Tick tick) const {
    if (takes_narrow(T::kWarpsK, N) && Mul::kElementBytes < 4 && !Mul::kBits && p.narrow_bytes != 0)
      Mul::template chunk<M, N, T::kWarpsK, true>(sums, rows, in);
    else if (kListed && p.listed)
      Mul::template listed_chunk<M, N>(sums, rows, in, ticks, tick);
    else
      Mul::template chunk<M, N, T::kWarpsK, false>(sums, rows, in);
  }

  /// `rows` gets the places in the patch where this thread's operand rows begin. `pixels` gets the output
  /// pixel, or -1, of row `lane` in each set of 32. With pooling, a set is eight windows, one for each row of
  /// a thread's four.
  SACCADE_DEVICE void find_rows(int (&rows)[M * Mul::kReads], int (&pixels)[kSets], int tile) const {
    const unsigned row = anew(lane);
    int places[kSets];
    if (p.column) {
#pragma unroll
      for (int set = 0; set < kSets; ++set) {
        const int y = warp_m * 16 * M + 32 * set + row,
                  pixel = TilePlace::in_order(p, tile) * p.tile_height + y;
        places[set] = y < p.tile_height ? y * p.row_pitch : 0;
        pixels[set] = (y < p.tile_height) & (pixel < p.output_rows) ? pixel : -1;
      }
    } else {
      const TilePlace place(p, tile);
#pragma unroll
      for (int set = 0; set < kSets; ++set) {
        const int index = pooling() ? (warp_m * kSets + set) * 8 + row % 8 : warp_m * 16 * M + 32 * set + row;
        const int y = p.tile_width.divide(index), x = index - y * p.tile_width.value;
        const int down = tall_row(p, place.row + y) - place.top + (pooling() ? row / 16 : 0);
        const int column = place.across * p.tile_width.value + x;
        places[set] =
            y < place.height ? down * p.row_pitch + x * p.tile_pitch + row / 8 % 2 * p.pool_pitch : 0;
        pixels[set] =
            (y < place.height) & (column < p.output_width) ? (place.row + y) * p.output_width + column : -1;
      }
    }
    if (p.epilogue.residual.data != nullptr && first_channel() < p.epilogue.channels) {
#pragma unroll
      for (int set = 0; set < kSets; ++set)
        prefetch(displace(p.epilogue.residual, max(pixels[set], 0)) + first_channel() * p.output_bytes);
    }
#pragma unroll
    for (int i = 0; i < M * Mul::kReads; ++i) {
      const int m = i / Mul::kReads;
      rows[i] = __shfl_sync(~0U, places[m / 2], m % 2 * 16 + Mul::operand_row(lane, i % Mul::kReads));
    }
  }

  /// Adds the other warps' parts of the sum to the first one's.
  SACCADE_DEVICE void gather_sums(Sums& sums) const {
    struct alignas(16) Four {
      Sum at[4];
    };
    constexpr int kLanes = 32 * T::kWarpsM * T::kWarpsN;
    Four* parts = reinterpret_cast<Four*>(shared + p.sums_at) + threadIdx.x % kLanes;
    if (warp_k > 0) {
#pragma unroll
      for (int i = 0; i < M * N; ++i) {
        const int r = 4 * i / (2 * N), c = 4 * i % (2 * N);
        parts[((warp_k - 1) * M * N + i) * kLanes] = {
            {sums[r][c], sums[r][c + 1], sums[r][c + 2], sums[r][c + 3]}};
      }
    }
    __syncthreads();
    if (warp_k > 0) return;
#pragma unroll
    for (int part = 0; part < (T::kWarpsK - 1) * M * N; ++part) {
      const Four four = parts[part * kLanes];
      const int i = part % (M * N);
#pragma unroll
      for (int j = 0; j < 4; ++j) sums[4 * i / (2 * N)][4 * i % (2 * N) + j] += four.at[j];
    }
  }

  template <int Rows>
  SACCADE_DEVICE ThreadEpilogue<Rows, 2 * N, 4> make_epilogue() const {
    const float* numbers = reinterpret_cast<const float*>(shared) + warp_n * Epilogue::kRows * T::kGroup;
    const int quad = Mul::quad(anew(lane));
    return {p.epilogue, numbers + 4 * quad, T::kGroup, first_channel(), quad};
  }

  using Pass = ThreadEpilogue<T::kPassRows, 2 * N, 4>;

  /// Registers cannot be indexed, so each pass has a branch of its own that fetches its rows.
  template <int First>
  SACCADE_DEVICE void fetch(Pass& pass, int first, const Sums& sums, const int (&pixels)[kSets],
                            Constant<First>) const {
    if (First + T::kPassRows < 2 * M && first != First)
      return fetch(pass, first, sums, pixels, Constant<First + T::kPassRows>());
#pragma unroll
    for (int r = 0; r < T::kPassRows; ++r) {
      const int row = First + r;
      pass.pixel[r] = __shfl_sync(~0U, pixels[row / 4], row % 4 * 8 + Mul::group(lane));
#pragma unroll
      for (int c = 0; c < 2 * N; ++c)
        pass.v[r][c] = sum_as_float(Mul::kBits ? p.terms - 2 * sums[row][c] : sums[row][c]);
    }
  }
  SACCADE_DEVICE void fetch(Pass&, int, const Sums&, const int (&)[kSets], Constant<2 * M>) const {}

  SACCADE_DEVICE void finish(const Sums& sums, const int (&pixels)[kSets]) const {
#pragma unroll 1
    for (int first = 0; first < 2 * M; first += T::kPassRows) {
      Pass pass = make_epilogue<T::kPassRows>();
      fetch(pass, first, sums, pixels, Constant<0>());
      pass.template finish<Mul::kBits>();
    }
  }

  /// The epilogue never falls as a sum rises, or pooling is not fused; so pooling can come first.
  SACCADE_DEVICE void finish_pooled(const Sums& sums, const int (&pixels)[kSets]) const {
    auto epilogue = make_epilogue<kSets>();
#pragma unroll
    for (int set = 0; set < kSets; ++set) {
      epilogue.pixel[set] = __shfl_sync(~0U, pixels[set], Mul::group(lane));
#pragma unroll
      for (int c = 0; c < 2 * N; ++c) {
        const auto at = [&](int i) { return sums[(4 * set + i) % (2 * M)][c]; };
        epilogue.v[set][c] = static_cast<float>(max(max(at(0), at(1)), max(at(2), at(3))));
      }
    }
    epilogue.finish_monotonic();
  }
};

template <class Mul, class T>
SACCADE_DEVICE void convolve(const ConvParams& p, std::true_type /*available*/) {
  Convolution<Mul, T>(p, dynamic_shared()).run();
}

template <class Mul, class T>
SACCADE_DEVICE void convolve(const ConvParams&, std::false_type /*available*/) {}

/// Empty on an architecture that lacks the instruction, where the planner never chooses it.
template <class Mul, class T>
__global__ void __launch_bounds__(T::kThreads, T::kBlocks) conv(const ConvParams p) {
  convolve<Mul, T>(p, std::integral_constant<bool, (SACCADE_SM >= Mul::kSm)>());
}

template <class Mul, class... T>
ConvVariants conv_kernels() {
  return {ConvVariant{reinterpret_cast<Kernel>(&conv<Mul, T>), T::kWarpsM, T::kWarpsN, T::kWarpsK, T::kM,
                      T::kN, T::kBlocks}...};
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
