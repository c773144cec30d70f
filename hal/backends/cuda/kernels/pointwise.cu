// Conversions, and functions of one or two values, that no convolution could take into its epilogue.

#include "hal/backends/cuda/kernels/operand.cuh"
#include "hal/portable/elementwise.h"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

SACCADE_DEVICE char* address_of(const Strided& operand, const Position& at) {
  return operand.first_row.pixels.at(at.column) + static_cast<int64_t>(at.row) * operand.row_bytes +
         at.image * operand.sample_bytes;
}

SACCADE_DEVICE Four load_piece(const Strided& operand, const Position& at, int channel) {
  const char* from = address_of(operand, at);
  if (!operand.one_channel) return load(operand.first_row, from, channel);
  const float value = operand.first_row.type == Type::f16
                          ? half_to_float(__ldg(reinterpret_cast<const uint16_t*>(from)))
                          : __ldg(reinterpret_cast<const float*>(from));
  return {{value, value, value, value}};
}

/// The values pass through the first place in turn, so that the code of the many functions is there only
/// once.
SACCADE_DEVICE Four apply_any(const PointwiseParams& p, Four a, Four b) {
  const UnaryKernel unary{{}, {}, {}, p.unary, {}, p.alpha, p.beta};
  const BinaryKernel binary{{}, {}, {}, {}, p.binary, {}};
#pragma unroll 1
  for (int i = 0; i < 4; ++i) {
    a = {{a.at[1], a.at[2], a.at[3], p.has_b ? binary.apply(a.at[0], b.at[0]) : unary.apply(a.at[0])}};
    b = {{b.at[1], b.at[2], b.at[3], 0}};
  }
  return a;
}

__global__ void __launch_bounds__(kImageThreads, 2) pointwise(const PointwiseParams p) {
  await_inputs();
  Position at;
  if (!at.find(p.grid)) return;
  const int channel = 4 * at.piece;
  Four values = load_piece(p.a, at, channel);
  const Four other = p.has_b ? load_piece(p.b, at, channel) : Four{};
  if (p.has_b && (p.binary == BinaryKind::add || p.binary == BinaryKind::multiply)) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      values.at[i] = p.binary == BinaryKind::add ? values.at[i] + other.at[i] : values.at[i] * other.at[i];
  } else if (p.has_b || p.unary != UnaryKind::activation) {
    values = apply_any(p, values, other);
  }
  if (p.activation.kind != Activation::identity) {
#pragma unroll
    for (int i = 0; i < 4; ++i) values.at[i] = activate(values.at[i], p.activation);
  }
  store(p.output.first_row, address_of(p.output, at), channel, p.channels - channel, values);
}

__global__ void __launch_bounds__(kImageThreads, 2) signs(const PointwiseParams p) {
  await_inputs();
  Position at;
  if (!at.find(p.grid)) return;
  const int pixel = at.pixel, byte = at.piece;
  uint32_t bits = 0;
#pragma unroll
  for (int half = 0; half < 8; half += 4) {
    const int channel = 8 * byte + half;
    if (channel >= p.channels) break;
    const Four values = load(p.a.first_row, pixel, channel);
#pragma unroll
    for (int i = 0; i < 4; ++i)
      if (values.at[i] > 0 && channel + i < p.channels) bits |= 1U << (half + i);
  }
  p.output.first_row.pixels.at(pixel)[byte] = static_cast<char>(bits);
}

}  // namespace

Kernel pointwise_kernel() { return reinterpret_cast<Kernel>(pointwise); }
Kernel signs_kernel() { return reinterpret_cast<Kernel>(signs); }

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
