// Where the lean convolution's weights come from, and how a step's operands reach registers.
//
// The sum is taken in parts of `Steps` steps for each warp that shares it. The parts come round again for
// each tile.
#pragma once

#include "hal/backends/cuda/kernels/multiply.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// With `cp.async` and `ldmatrix`. The warps that multiply by a group's weights copy them to shared memory.
template <class Mul, class T, int Steps>
class LeanOperands {
 public:
  using Step = typename Mul::template Fragments<T::kM, T::kN>;

  SACCADE_DEVICE LeanOperands(const ConvParams& params, char* shared, int warp_n, int warp_k, int warp,
                              int lane)
      : p(params), own(warp % kWarps * kPieces * kPieceBytes + lane * kUnit) {
    const int group = blockIdx.x * T::kWarpsN + warp_n;
    from = anew(displace(p.weights + own + kReach, group * p.weight_units, T::kGroup * kUnit));
    to = shared + warp_n * kPartBytes + own;
    operands = anew(static_cast<int>(Step::first_weights(shared, lane)) + warp_n * kPartBytes +
                    warp_k * Steps * Step::kStepBytes);
#pragma unroll 1
    for (int left = p.resident ? p.parts : (p.stages - 1) * p.chunk_parts; left > 0; --left) copy_part();
  }

  /// Where a thread begins to load a unit that is at the start of shared memory, or two `neighbours`.
  SACCADE_DEVICE static int row_address(const char* shared, int lane, bool neighbours) {
    return Step::first_weights(shared, 0) + (neighbours && lane >= 16) * kUnit;
  }

  /// For a step whose units are neighbours.
  SACCADE_DEVICE Step load(int step, const int (&rows)[T::kM], int offset) const {
    Step loaded;
    loaded.load(operands + slot + step * Step::kStepBytes, rows, offset);
    return loaded;
  }

  SACCADE_DEVICE Step load(int step, const int (&units)[2][T::kM], int offset, int lane) const {
    int own[T::kM];
#pragma unroll
    for (int m = 0; m < T::kM; ++m) own[m] = lane >= 16 ? units[1][m] : units[0][m];
    return load(step, own, offset);
  }

  SACCADE_DEVICE void copy_ahead() {
    if (!p.resident) copy_part();
  }

  SACCADE_DEVICE void next_part() { turn(slot, p.weight_slots); }

 private:
  static constexpr int kWarps = T::kWarpsM * T::kWarpsK, kPartBytes = Steps * T::kWarpsK * Step::kStepBytes;
  static constexpr int kPieceBytes = 32 * kUnit, kPieces = (kPartBytes - 1) / (kWarps * kPieceBytes) + 1;
  /// An instruction can add from minus this to nearly as much to the address that it copies from.
  static constexpr int kReach = 2048;

  SACCADE_DEVICE void copy_part() {
    constexpr bool kWhole = kPieces * kWarps * kPieceBytes == kPartBytes;
    Mul::Copy::template run<kPieces, kPieceBytes>(anew(from + next) - kReach, to + free_slot,
                                                  kWhole ? kPartBytes : kPartBytes - own);
    next = next + kPartBytes == p.parts * kPartBytes ? 0 : next + kPartBytes;
    turn(free_slot, p.weight_slots);
  }

  const ConvParams& p;
  int own;  ///< This thread's first byte of a part.
  const char* from;
  char* to;
  int operands;
  unsigned next = 0;
  int slot = p.weight_slots.first, free_slot = p.weight_slots.first;
};

/// Xavier has too little shared memory for two chunks of weights, and would have to copy them through
/// registers. So they are loaded from global memory, where a block's warps find each other's in L1.
template <class T, int Steps>
class LeanOperands<Wmma, T, Steps> {
 public:
  static constexpr int M = T::kM, N = T::kN;

  using Step = Wmma::Fragments<M, N>;

  SACCADE_DEVICE LeanOperands(const ConvParams& params, char* memory, int warp_n, int warp_k, int /*warp*/,
                              int lane)
      : p(params), shared(memory) {
    const int group = blockIdx.x * T::kWarpsN + warp_n;
    first = anew(displace(p.weights + warp_k * Steps * kStepBytes + lane * kUnit, group * p.weight_units,
                          kStepBytes / 2));
  }

  SACCADE_DEVICE static int row_address(const char* /*shared*/, int lane, bool /*neighbours*/) {
    return 4 * Wmma::quad(lane);
  }

  SACCADE_DEVICE Step load(int step, const int (&rows)[2 * M], int offset) const {
    Step loaded = load_weights(step);
    loaded.load_unit(0, shared + offset, rows), loaded.load_unit(1, shared + offset + kUnit, rows);
    return loaded;
  }

  SACCADE_DEVICE Step load(int step, const int (&units)[2][2 * M], int offset, int /*lane*/) const {
    Step loaded = load_weights(step);
    loaded.load_unit(0, shared + offset, units[0]), loaded.load_unit(1, shared + offset, units[1]);
    return loaded;
  }

  SACCADE_DEVICE void copy_ahead() const {}

  SACCADE_DEVICE void next_part() {
    part = part + kPartBytes == p.parts * kPartBytes ? 0 : part + kPartBytes;
  }

 private:
  static constexpr int kStepBytes = Step::kStepBytes, kPartBytes = Steps * T::kWarpsK * kStepBytes;

  SACCADE_DEVICE Step load_weights(int step) const {
    Step loaded;
#pragma unroll
    for (int n = 0; n < N / 2; ++n)
      loaded.b[n] = load_global<4>(first + part + step * kStepBytes + n * Wmma::kWeightsPitch);
    return loaded;
  }

  const ConvParams& p;
  const char* shared;
  const char* first;
  unsigned part = 0;
};

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
