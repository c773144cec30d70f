// Kernels that measure the device rather than run a network.

#include <type_traits>

#include "hal/backends/cuda/kernels/ceilings.h"
#include "hal/backends/cuda/kernels/multiply.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace probe {  // not unnamed, since what one architecture leaves unused would be a warning

constexpr int kChains = 8;  // independent sums, to cover an instruction's latency

__global__ void empty() {}

template <class Mma>
struct MmaRound : Mma {
  static constexpr int kMultiplies = 16 * 8 * 32 * (Mma::kBits ? 8 : 1) / Mma::kElementBytes;
  SACCADE_DEVICE static void round(typename Mma::Sum (&s)[2][4], const uint32_t (&x)[4]) {
    Mma::run(s[0][0], s[0][1], s[1][0], s[1][1], x, x[1], x[2]);
  }
};

struct WmmaRound : Wmma {
  static constexpr int kMultiplies = 16 * 16 * 16;
  SACCADE_DEVICE static void round(int (&s)[2][4], const uint32_t (&x)[4]) {
    run(s[0], s[1], 0, x[0], x[1], x[2], x[3]);
  }
};

struct VoltaRound : Hmma884 {
  static constexpr int kMultiplies = 16 * 16 * 4;
  SACCADE_DEVICE static void round(float (&s)[2][4], const uint32_t (&x)[4]) {
    run(s[0], s[1], 0, x[0], x[1], x[2], x[3]);
  }
};

template <class Dot, class S, int PerWord>
struct DotRound {
  using Sum = S;
  static constexpr int kSm = Dot::kSm, kMultiplies = 32 * 4 * PerWord;
  SACCADE_DEVICE static void round(S (&s)[2][4], const uint32_t (&x)[4]) {
#pragma unroll
    for (int i = 0; i < 4; ++i) s[0][i] = Dot::add(s[0][i], Dot::kBits ? s[0][i] : x[0], x[1]);
  }
};

template <class Round>
SACCADE_DEVICE void repeat(const CeilingParams& p, std::true_type /*available*/) {
  typename Round::Sum sums[kChains][2][4];
  uint32_t x[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) x[i] = (threadIdx.x * 2654435761U >> i) & 0xB7FFB7FFU;  // small as floats too
#pragma unroll
  for (int i = 0; i < 8 * kChains; ++i) sums[i / 8][i / 4 % 2][i % 4] = i;
#pragma unroll 4
  for (int i = 0; i < p.rounds; ++i)
#pragma unroll
    for (int chain = 0; chain < kChains; ++chain) Round::round(sums[chain], x);
  typename Round::Sum total = 0;
#pragma unroll
  for (int i = 0; i < 8 * kChains; ++i) total += sums[i / 8][i / 4 % 2][i % 4];
  if (total == 1) *p.sink = 1;
}

template <class Round>
SACCADE_DEVICE void repeat(const CeilingParams&, std::false_type /*available*/) {}

template <class Round>
__global__ void __launch_bounds__(kCeilingThreads, 2) ceiling(const CeilingParams p) {
  repeat<Round>(p, std::integral_constant<bool, (SACCADE_SM >= Round::kSm)>());
}

template <class Round>
CeilingKernel ceiling_of() {
  return {reinterpret_cast<Kernel>(ceiling<Round>), kChains * Round::kMultiplies};
}

}  // namespace probe

using namespace probe;

Kernel empty_kernel() { return reinterpret_cast<Kernel>(empty); }

CeilingKernel ceiling_kernel(Multiply multiply) {
  switch (multiply) {
    case Multiply::int8_m16n8k32: return ceiling_of<MmaRound<Imma16832>>();
    case Multiply::int8_m8n8k16: return ceiling_of<MmaRound<Imma8816>>();
    case Multiply::int8_wmma: return ceiling_of<WmmaRound>();
    case Multiply::int8_dp4a: return ceiling_of<DotRound<Dp4a, int, 4>>();
    case Multiply::fp16_m16n8k16: return ceiling_of<MmaRound<Hmma16816>>();
    case Multiply::fp16_m16n8k8: return ceiling_of<MmaRound<Hmma1688>>();
    case Multiply::fp16_m8n8k4: return ceiling_of<VoltaRound>();
    case Multiply::fp16_half2: return ceiling_of<DotRound<Half2, uint32_t, 2>>();
    case Multiply::fp32_fma: return ceiling_of<DotRound<Fma, float, 1>>();
    case Multiply::bits_m16n8k256: return ceiling_of<MmaRound<Bmma168256>>();
    case Multiply::bits_m8n8k128: return ceiling_of<MmaRound<Bmma88128>>();
    case Multiply::bits_popcount: return ceiling_of<DotRound<Popcount, int, 32>>();
  }
  return {};
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
