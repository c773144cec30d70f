// Depthwise convolution. It is bound by memory, so it reads through L1 and needs no tensor cores.

#include "hal/backends/cuda/kernels/epilogue.cuh"
#include "hal/backends/cuda/kernels/spatial.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

struct Codes {
  using Sum = int;
  static constexpr int kBytes = 1, kWeightBytes = 1;

  /// Each channel's weight alone in its own byte, so that one dp4a picks and multiplies that channel.
  SACCADE_DEVICE static Words<4> weights(const char* from) {
    const uint32_t word = load_global<1>(from).at[0];
    return {{word & 0xFFU, word & 0xFF00U, word & 0xFF0000U, word & 0xFF000000U}};
  }
  SACCADE_DEVICE static Words<4> load(const char* from) {
    const uint32_t word = load_global<1>(from).at[0];
    return {{word, word, word, word}};
  }
  SACCADE_DEVICE static int add(int sum, uint32_t x, uint32_t weight) {
#if SACCADE_SM >= 61  // older chips run quantised models in floating point
    sum = __dp4a(static_cast<int>(x), static_cast<int>(weight), sum);
#endif
    return sum;
  }
};

template <int Bytes>
struct Reals {
  using Sum = float;
  static constexpr int kBytes = Bytes, kWeightBytes = 4;

  SACCADE_DEVICE static Words<4> weights(const char* from) { return load_global<4>(from); }
  SACCADE_DEVICE static Words<4> load(const char* from) { return load_four_floats<Bytes>(from); }
  SACCADE_DEVICE static float add(float sum, uint32_t x, uint32_t weight) {
    return fmaf(__uint_as_float(x), __uint_as_float(weight), sum);
  }
};

template <class Kind, int Size, int Stride>
__global__ void __launch_bounds__(kImageThreads, 2) depthwise(const DepthwiseParams p) {
  await_inputs();
  constexpr int kColumns = kDepthwiseColumns, kSpan = (kColumns - 1) * Stride + Size;
  Position at;
  if (!at.find(p.grid)) return;
  const int left = at.column * kColumns * Stride - p.pad_left, offset = at.piece * 4 * Kind::kBytes;
  const int tap_bytes = p.grid.pieces.value * 4 * Kind::kWeightBytes;
  const char* weights = p.weights + at.piece * 4 * Kind::kWeightBytes;

  typename Kind::Sum sums[kColumns][4] = {};
#pragma unroll(Size == 3 ? 3 : 1)
  for (int row = 0; row < Size; ++row) {
    const int y = at.row * Stride - p.pad_top + row;
    const unsigned width = y >= 0 && y < p.height ? p.width : 0;
    const char* line = p.input.at((at.image * p.height + y) * p.width + left) + offset;
    Words<4> x[kSpan];
#pragma unroll
    for (int i = 0; i < kSpan; ++i)
      x[i] = Kind::load(static_cast<unsigned>(left + i) < width ? line + i * p.input.stride
                                                                : p.padding + offset);
#pragma unroll
    for (int tap = 0; tap < Size; ++tap) {
      const Words<4> w = Kind::weights(weights + (row * Size + tap) * tap_bytes);
#pragma unroll
      for (int i = 0; i < kColumns; ++i)
#pragma unroll
        for (int c = 0; c < 4; ++c) sums[i][c] = Kind::add(sums[i][c], x[i * Stride + tap].at[c], w.at[c]);
    }
  }

  ThreadEpilogue<kColumns, 4, 1> epilogue{p.epilogue, p.epilogue.numbers + at.piece * Epilogue::kRows * 4, 4,
                                          4 * at.piece, 0};
#pragma unroll
  for (int i = 0; i < kColumns; ++i) {
    const int x = at.column * kColumns + i;
    epilogue.pixel[i] =
        x < p.output_width ? (at.image * p.grid.rows.value + at.row) * p.output_width + x : -1;
#pragma unroll
    for (int c = 0; c < 4; ++c) epilogue.v[i][c] = static_cast<float>(sums[i][c]);
  }
  epilogue.finish();
}

template <class Kind>
Kernel of_shape(int window, int stride) {
  void (*const kernels[2][2])(DepthwiseParams) = {{depthwise<Kind, 3, 1>, depthwise<Kind, 3, 2>},
                                                  {depthwise<Kind, 5, 1>, depthwise<Kind, 5, 2>}};
  if ((window != 3 && window != 5) || stride > 2) return nullptr;
  return reinterpret_cast<Kernel>(kernels[window == 5][stride - 1]);
}

}  // namespace

Kernel depthwise_kernel(Type input, int window, int stride) {
  if (input == Type::i8) return of_shape<Codes>(window, stride);
  return input == Type::f16 ? of_shape<Reals<2>>(window, stride) : of_shape<Reals<4>>(window, stride);
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
