// The convolutions that detectors are mostly made of, with nothing spent on the others: INT8, a window of 3x3
// or 1x1, whole groups of channels, and a usual activation. The method is that of conv.cuh, but
//
// - The tiles divide the width, so a thread's places in the patch and in the output are found once.
// - No padding lies between the images of the tall image. At a seam, a thread reads the patch's one row of
//   padding in place of the other image's.
// - The sum is taken in parts whose steps are unrolled: for a 3x3 layer, the nine taps of 32 channels.
#pragma once

#include "hal/backends/cuda/kernels/conv.cuh"
#include "hal/backends/cuda/kernels/lean_epilogue.cuh"
#include "hal/backends/cuda/kernels/lean_loader.cuh"
#include "hal/backends/cuda/kernels/lean_operands.cuh"
#include "hal/backends/cuda/kernels/lean_tail.cuh"

namespace saccade {
namespace hal {
namespace cuda {

template <class Mul, class T, LeanSum Sum, Activations Has, bool Tailed>
class LeanConvolution {
 public:
  SACCADE_DEVICE LeanConvolution(const ConvParams& params, char* memory)
      : p(params),
        shared(memory),
        warp(warp_index()),
        lane(lane_index()),
        warp_m(warp % T::kWarpsM),
        warp_k(warp / T::kWarpsM % T::kWarpsK),
        warp_n(T::kWarpsN == 1 ? 0 : warp / (T::kWarpsM * T::kWarpsK)),
        patches(p, shared),
        operands(p, shared, warp_n, warp_k, warp, lane) {}

  SACCADE_DEVICE void run() {
    Loader<Mul, T>(p, shared, warp, lane).copy_numbers();
    if (Tailed) copy_tail<Copy, T>(p, shared);
    find_places();
    await_inputs(p.brief);
#pragma unroll 1
    for (int ahead = 1; ahead < p.stages; ++ahead) {
      if (!patches.finished()) patches.copy_next();
      Copy::commit();
    }
    prefetch(p.ahead);

#pragma unroll 1
    for (int tile = blockIdx.y; tile < p.tiles; tile += gridDim.y) {
      const LeanPlace place(p, tile);
      auto epilogue = make_epilogue<kRows>(place);
      const bool residual = Has != Activations::logits && p.epilogue.residual.data != nullptr;
      if (residual && kEarlyResidual) epilogue.fetch_residual();
      if (residual && !kEarlyResidual) epilogue.prefetch_residual();
      int sums[2 * M][2 * N] = {};
      if (has_parts(Sum))
        multiply(sums, place);
      else
        multiply_short(sums, place);
      if (tile + gridDim.y >= p.tiles) release_next();
      if (pooling() && !keeps_unpooled()) {
        finish_pooled(sums, place);
        continue;
      }
      int own[kRows][2 * N];
      gather(sums, own);
      if (residual && !kEarlyResidual) epilogue.fetch_residual();
      if (Has == Activations::logits)
        epilogue.finish_logits(own);
      else
        epilogue.finish_in_stages(own, !Tailed || p.epilogue.output.data != nullptr);
      finish_tail(epilogue, std::integral_constant<bool, Tailed>());
      if (keeps_unpooled()) epilogue.store_pooled(p.pooled, p.pooled_width);
    }
  }

 private:
  static constexpr int M = T::kM, N = T::kN, kReads = M * Mul::kReads, kSteps = steps_of(Sum);
  static constexpr bool kWindowed = is_windowed(Sum);
  /// Of each pixel, in one warp's share of a part.
  static constexpr int kPartBytes = (kWindowed ? 2 : 2 * kSteps) * kUnit;
  static constexpr int kRows = 2 * M / T::kWarpsK;  ///< That a thread finishes.
  static constexpr bool kPools =
      !Tailed && (Has == Activations::leaky || Has == Activations::all) && lean_pools(T::kWarpsK, M);
  /// Whether there are registers to hold the residual while the sum is made.
  static constexpr bool kEarlyResidual = kRows * N <= (T::kBlocks * T::kThreads <= 256 ? 48 : 24);
  static_assert(2 * M % T::kWarpsK == 0, "the warps that split a sum finish equal shares of it");
  using Copy = typename Mul::Copy;
  using Operands = LeanOperands<Mul, T, kSteps>;
  using Step = typename Operands::Step;
  using Sums = int[2 * M][2 * N];

  struct Cell {
    int y, x;
    bool used;
  };

  SACCADE_DEVICE bool pooling() const { return kPools && p.pool_pitch != 0; }
  SACCADE_DEVICE bool keeps_unpooled() const {
    return kPools && lean_keeps_unpooled(Sum, M, N) && p.pooled.data != nullptr;
  }

  /// 1 where each cell of a tile is a 2x2 window of the epilogue's output; else 0.
  SACCADE_DEVICE int spread() const { return keeps_unpooled() ? 1 : 0; }

  SACCADE_DEVICE Cell cell_of(int index) const {
    const int y = p.tile_width.divide(index);
    const bool used = y < p.tile_height;
    return {used ? y : 0, index - y * p.tile_width.value, used};
  }

  /// With pooling, a thread's four rows of each 32 are one window. Half of the threads take its columns in
  /// the other order, so that a load meets no bank twice.
  SACCADE_DEVICE void find_places() {
#pragma unroll
    for (int i = 0; i < kReads; ++i) {
      const int m = warp_m * M + i / Mul::kReads, row = Mul::operand_row(lane, i % Mul::kReads);
      const Cell cell = cell_of(pooling() ? m / 2 * 8 + row % 8 : m * 16 + row);
      input_row[i] = cell.y * p.stride_y + (pooling() ? m % 2 : 0) + (kWindowed ? 1 : 0);
      middle[i] =
          anew(Operands::row_address(shared, lane, Sum != LeanSum::short_3x3) + input_row[i] * p.row_pitch +
               cell.x * p.tile_pitch + (row / 4 + row / 8) % 2 * p.pool_pitch + warp_k * kPartBytes);
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int group = Mul::group(lane), first = warp_m * (pooling() ? M / 2 : 2 * M) + warp_k * kRows;
      const Cell cell = cell_of(8 * (first + (r >> 2 * spread())) + group);
      const int y = (cell.y << spread()) + (r / 2 & spread());
      const int pixel = ((y * p.output_width + cell.x) << spread()) + ((group / 4 + r) & spread());
      output[r] = anew(cell.used ? pixel : kNoPixel);
    }
  }

  /// The places of each row of the thread's windows, in a patch at the start of shared memory.
  SACCADE_DEVICE void find_rows(int (&rows)[3][kReads], LeanPlace place) const {
#pragma unroll
    for (int i = 0; i < kReads; ++i) {
      const int tall = place.top(p) + input_row[i], y = tall - p.tall_rows.divide(tall) * p.tall_rows.value;
      const int padding = middle[i] + p.padding_row - input_row[i] * p.row_pitch;
      rows[0][i] = anew(y == 0 ? padding : middle[i] - p.row_pitch);
      rows[1][i] = middle[i];
      rows[2][i] = anew(y == p.tall_rows.value - 1 ? padding : middle[i] + p.row_pitch);
    }
  }

  SACCADE_DEVICE void await_chunk() const {
    Copy::wait(1);
    if (p.stages == 2) Copy::wait(0);
    __syncthreads();
  }

  /// The operands of each step are loaded during the step before, even across the barrier between chunks:
  /// after it every warp loads at once, and the last would wait for hundreds of cycles. The first step stands
  /// outside the loop, where it needs no cleared sums.
  SACCADE_DEVICE void multiply(Sums& sums, LeanPlace place) {
    int rows[3][kReads];
    if (kWindowed) find_rows(rows, place);
    int part = 0;  // of the chunk
    const auto load = [&](int step) {
      const int at = patch_slot + part * T::kWarpsK * kPartBytes;
      return kWindowed ? operands.load(step, rows[step / 3], at + p.list[step % 3])
                       : operands.load(step, middle, at + 2 * kUnit * step);
    };
    await_chunk();
    const Step first = load(0);
    Step step = load(1);
    first.multiply(sums);
    bool copying = false;
#pragma unroll 1
    for (int left = p.parts;;) {
      if (part == 0) {
        copying = !patches.finished();
        if (copying) patches.copy_next();
      }
      if (copying) operands.copy_ahead();
#pragma unroll
      for (int index = 2; index < kSteps; ++index) {
        const Step next = load(index);
        step.multiply(sums);
        step = next;
      }
      operands.next_part();
      if (--left == 0) break;
      if (++part == p.chunk_parts) {
        part = 0;
        end_chunk();
        await_chunk();
      }
      const Step next = load(0);
      step.multiply(sums);
      step = load(1);
      next.multiply(sums);
    }
    end_chunk();
    step.multiply(sums);
  }

  /// Where a pixel is one unit, the two units of a step are two taps. The last has weights of 0.
  SACCADE_DEVICE void multiply_short(Sums& sums, LeanPlace place) {
    int rows[3][kReads];
    if (kWindowed) find_rows(rows, place);
    await_chunk();
    if (!patches.finished()) patches.copy_next();
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      int taps[2][kReads];
#pragma unroll
      for (int i = 0; kWindowed && i < 2 * kReads; ++i) {
        const int tap = min(2 * step + i / kReads, 8);
        taps[i / kReads][i % kReads] = rows[tap / 3][i % kReads] + p.list[tap % 3];
      }
      (kWindowed ? operands.load(step, taps, patch_slot, lane)
                 : operands.load(step, middle, patch_slot + 2 * kUnit * step))
          .multiply(sums);
    }
    end_chunk();
  }

  SACCADE_DEVICE void end_chunk() {
    Copy::commit();
    turn(patch_slot, p.patches);
  }

  /// Where warps split the sum, each adds up its share of the rows. The block has only this one tile, so its
  /// operands' memory is free for that.
  SACCADE_DEVICE void gather(const Sums& sums, int (&own)[kRows][2 * N]) const {
    constexpr int kFours = N / 2, kPart = 2 * M * kFours * 32;
    int4* parts = reinterpret_cast<int4*>(shared + p.sums_at) +
                  (warp_n * T::kWarpsM + warp_m) * T::kWarpsK * kPart + lane;
    if (T::kWarpsK > 1) {
      __syncthreads();
#pragma unroll
      for (int i = 0; i < 2 * M * kFours; ++i) {
        const int* four = &sums[i / kFours][i % kFours * 4];
        parts[warp_k * kPart + 32 * i] = make_int4(four[0], four[1], four[2], four[3]);
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < kRows * kFours; ++i) {
      int* four = &own[i / kFours][i % kFours * 4];
#pragma unroll
      for (int j = 0; j < 4; ++j) four[j] = T::kWarpsK == 1 ? sums[i / kFours][i % kFours * 4 + j] : 0;
#pragma unroll
      for (int k = 0; k < (T::kWarpsK == 1 ? 0 : T::kWarpsK); ++k) {
        const int4 part = parts[k * kPart + 32 * (warp_k * kRows * kFours + i)];
        four[0] += part.x, four[1] += part.y, four[2] += part.z, four[3] += part.w;
      }
    }
  }

  template <int Rows>
  SACCADE_DEVICE LeanEpilogue<Rows, 2 * N, Mul::kSm, Has> make_epilogue(LeanPlace place) const {
    const int quad = Mul::quad(lane);
    const float* numbers = reinterpret_cast<const float*>(shared) + warp_n * Epilogue::kRows * T::kGroup;
    LeanEpilogue<Rows, 2 * N, Mul::kSm, Has> epilogue(p.epilogue, numbers + 4 * quad,
                                                      (blockIdx.x * T::kWarpsN + warp_n) * T::kGroup, quad);
    const int corner = (place.down * p.tile_height * p.output_width << 2 * spread()) +
                       (place.across * p.tile_width.value << spread());
#pragma unroll
    for (int r = 0; r < Rows; ++r) epilogue.pixel[r] = corner + output[r];
    const bool ragged = Has != Activations::logits && !lean_fills_groups(N);
    epilogue.end =
        ragged && epilogue.past_last_channel() ? 0 : p.output_rows * p.output_width << 2 * spread();
    return epilogue;
  }

  /// The epilogue never falls as a sum rises, or pooling is not fused; so pooling can come first.
  SACCADE_DEVICE void finish_pooled(const Sums& sums, LeanPlace place) const {
    constexpr int kWindows = lean_pools(T::kWarpsK, M) ? M / 2 : 1;
    int largest[kWindows][2 * N];
#pragma unroll
    for (int i = 0; i < kWindows * 2 * N; ++i) {
      const auto at = [&](int row) { return sums[(i / (2 * N) * 4 + row) % (2 * M)][i % (2 * N)]; };
      largest[i / (2 * N)][i % (2 * N)] = max(max(max(at(0), at(1)), at(2)), at(3));
    }
    make_epilogue<kWindows>(place).finish_leaky(largest);
  }

  template <class First>
  SACCADE_DEVICE void finish_tail(const First& first, std::true_type /*tailed*/) const {
    run_tail<Mul>(p, first, shared, lane);
  }
  template <class First>
  SACCADE_DEVICE void finish_tail(const First&, std::false_type /*tailed*/) const {}

  const ConvParams& p;
  char* shared;
  unsigned warp;
  int lane, warp_m, warp_k, warp_n;
  PatchLoader<Copy, T, Sum> patches;
  Operands operands;
  int patch_slot = p.patches.first;
  int input_row[kReads];  ///< In the patch, of the middle of each window.
  int middle[kReads];     ///< The place of that row of the window.
  int output[kRows];      ///< Pixels from the tile's corner.
};

template <class Mul, class T, LeanSum Sum, Activations Has, bool Tailed>
SACCADE_DEVICE void convolve_leanly(const ConvParams& p, std::true_type /*available*/) {
  LeanConvolution<Mul, T, Sum, Has, Tailed>(p, dynamic_shared()).run();
}

template <class Mul, class T, LeanSum Sum, Activations Has, bool Tailed>
SACCADE_DEVICE void convolve_leanly(const ConvParams&, std::false_type /*available*/) {}

/// Empty on an architecture that lacks the instruction, where the planner never chooses it.
template <class Mul, class T, LeanSum Sum, Activations Has, bool Tailed>
__global__ void __launch_bounds__(T::kThreads, T::kBlocks) lean(const ConvParams p) {
  convolve_leanly<Mul, T, Sum, Has, Tailed>(p, std::integral_constant<bool, (SACCADE_SM >= Mul::kSm)>());
}

/// On Hopper, code beyond a kernel's first 64 KB takes microseconds to arrive the first time that it runs. So
/// a large tile has one kernel for SiLU and mish, and one for the others. So has one of 32 x 64 for a window,
/// which would spill with both.
template <class Mul, LeanSum Sum, class T, bool Tailed = false>
ConvVariant lean_variant() {
  constexpr bool kLarge = T::kM * T::kN > 16 * T::kWarpsK || (Sum == LeanSum::of_3x3 && T::kN == 8);
  constexpr Activations kFirst = kLarge ? Activations::leaky : Activations::all;
  constexpr Activations kSecond = kLarge ? Activations::smooth : Activations::all;
  const auto first = reinterpret_cast<Kernel>(&lean<Mul, T, Sum, kFirst, Tailed>);
  const auto second = reinterpret_cast<Kernel>(&lean<Mul, T, Sum, kSecond, Tailed>);
  return {first, T::kWarpsM, T::kWarpsN, T::kWarpsK, T::kM, T::kN, T::kBlocks, Sum, second, false, Tailed};
}

template <class Mul, LeanSum Sum, class T>
ConvVariant lean_logits_variant() {
  const auto kernel = reinterpret_cast<Kernel>(&lean<Mul, T, Sum, Activations::logits, false>);
  return {kernel, T::kWarpsM, T::kWarpsN, T::kWarpsK, T::kM, T::kN, T::kBlocks, Sum, kernel, true};
}

template <class Mul, LeanSum Sum, class... T>
ConvVariants lean_kernels() {
  return {lean_variant<Mul, Sum, T>()...};
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
