// Max-pooling and nearest-neighbour resizing, a unit at a time and without conversion; and average pooling
// and the gradients of both pools, four channels at a time.

#include "hal/backends/cuda/kernels/operand.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

template <Type T>
SACCADE_DEVICE uint32_t larger(uint32_t a, uint32_t b) {
  if (T == Type::i8) return __vmaxs4(a, b);
  if (T == Type::f32) return __float_as_uint(fmaxf(__uint_as_float(a), __uint_as_float(b)));
#if SACCADE_SM >= 80
  asm("max.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
#else
  const float2 x = unpack_halves(a), y = unpack_halves(b);
  return pack_halves(fmaxf(x.x, y.x), fmaxf(x.y, y.y));
#endif
}

template <Type T>
SACCADE_DEVICE Words<4> larger(Words<4> a, Words<4> b) {
#pragma unroll
  for (int w = 0; w < 4; ++w) a.at[w] = larger<T>(a.at[w], b.at[w]);
  return a;
}

/// Every window touches the image, and none is dilated.
template <Type T>
__global__ void __launch_bounds__(kImageThreads, 2) max_pool(const MoveParams p) {
  await_inputs();
  Position at;
  if (!at.find(p.grid)) return;
  const int top = at.row * p.window.stride_y - p.window.pad_top,
            left = at.column * p.window.stride_x - p.window.pad_left;
  const auto cell = [&](int y, int x) {  // a cell outside repeats one inside the window
    const int pixel =
        (at.image * p.height + min(max(y, 0), p.height - 1)) * p.width + min(max(x, 0), p.width - 1);
    return load_global<4>(p.input.at(pixel) + at.piece * kUnit);
  };
  Words<4> best = cell(top, left);
  if (p.window.height == 2 && p.window.width == 2) {
    best = larger<T>(larger<T>(best, cell(top, left + 1)),
                     larger<T>(cell(top + 1, left), cell(top + 1, left + 1)));
  } else {
    for (int y = max(top, 0); y < min(top + p.window.height, p.height); ++y)
      for (int x = max(left, 0); x < min(left + p.window.width, p.width); ++x)
        best = larger<T>(best, cell(y, x));
  }
  store_some(p.output.at(at.pixel) + at.piece * kUnit, best, p.channel_bytes - at.piece * kUnit);
}

/// Without tables it is a plain copy.
__global__ void __launch_bounds__(kImageThreads, 2) nearest(const MoveParams p) {
  await_inputs();
  Position at;
  if (!at.find(p.grid)) return;
  const int from = p.source_y == nullptr ? at.pixel
                                         : (at.image * p.height + __ldg(p.source_y + at.row)) * p.width +
                                               __ldg(p.source_x + at.column);
  store_some(p.output.at(at.pixel) + at.piece * kUnit, load_global<4>(p.input.at(from) + at.piece * kUnit),
             p.channel_bytes - at.piece * kUnit);
}

template <Type T>
__global__ void __launch_bounds__(CascadeParams::kMostThreads, 2) pool_cascade(const CascadeParams p) {
  await_inputs();
  const int width = p.width.value, cells = p.height * width, first = blockIdx.y * cells,
            offset = blockIdx.x * kUnit;
  Words<4>* image = reinterpret_cast<Words<4>*>(dynamic_shared());
  Words<4>* across = image + cells;
  for (int i = threadIdx.x; i < cells; i += blockDim.x)
    image[i] = load_global<4>(p.input.at(first + i) + offset);
  // The largest within the radius of cell i, which is number `at` of `size` along a line.
  const auto along = [&](const Words<4>* from, int i, int at, int size, int step) {
    Words<4> best = from[i];
    for (int d = 1; d <= p.radius; ++d)
      best = larger<T>(best, larger<T>(from[i - min(d, at) * step], from[i + min(d, size - 1 - at) * step]));
    return best;
  };
#pragma unroll
  for (int pool = 0; pool < CascadeParams::kMaxPools; ++pool) {
    if (pool == p.pools) break;
    __syncthreads();
    for (int i = threadIdx.x; i < cells; i += blockDim.x)
      across[i] = along(image, i, i - p.width.divide(i) * width, width, 1);
    __syncthreads();
    for (int i = threadIdx.x; i < cells; i += blockDim.x) {
      image[i] = along(across, i, p.width.divide(i), p.height, width);
      store_some(p.outputs[pool].at(first + i) + offset, image[i], p.channel_bytes - offset);
    }
  }
}

/// The cells of one window that lie in the image.
struct Cells {
  int top, bottom, left, right;
  int divisor;  ///< Of their average.

  SACCADE_DEVICE Cells(const PoolParams& p, int pooled_y, int pooled_x) {
    const int y = pooled_y * p.window.stride_y - p.window.pad_top;
    const int x = pooled_x * p.window.stride_x - p.window.pad_left;
    top = max(y, 0);
    left = max(x, 0);
    bottom = min(y + p.window.height, p.height);
    right = min(x + p.window.width, p.width);
    divisor = p.kind == PoolKind::average ? (bottom - top) * (right - left)
                                          : min(p.window.height, p.height + p.pad_bottom - y) *
                                                min(p.window.width, p.width + p.pad_right - x);
  }
};

/// Every window touches the image. The sum is in the plain kernel's order, and so has its bits.
__global__ void __launch_bounds__(kImageThreads, 2) average_pool(const PoolParams p) {
  await_inputs();
  Position at;
  if (!at.find(p.grid)) return;
  const int channel = 4 * at.piece;
  const Cells cells(p, at.row, at.column);
  Four sums = {};
  for (int y = cells.top; y < cells.bottom; ++y) {
#pragma unroll 2
    for (int x = cells.left; x < cells.right; ++x) {
      const Four values = load(p.unpooled, (at.image * p.height + y) * p.width + x, channel);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums.at[i] += values.at[i];
    }
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) sums.at[i] /= static_cast<float>(cells.divisor);
  store(p.pooled, at.pixel, channel, p.channels - channel, sums);
}

/// Clears the shares of the channels in which the thread's pixel is not the first maximum of the cells.
SACCADE_DEVICE void keep_first_maxima(const PoolParams& p, const Position& at, const Cells& cells,
                                      Four& shares) {
  const Four own = load(p.unpooled, at.pixel, 4 * at.piece);
#pragma unroll 1
  for (int y = cells.top; y < cells.bottom; ++y) {
#pragma unroll 1
    for (int x = cells.left; x < cells.right; ++x) {
      const int pixel = (at.image * p.height + y) * p.width + x;
      if (pixel == at.pixel) continue;
      const Four other = load(p.unpooled, pixel, 4 * at.piece);
#pragma unroll
      for (int i = 0; i < 4; ++i)
        if (other.at[i] > own.at[i] || (other.at[i] == own.at[i] && pixel < at.pixel)) shares.at[i] = 0;
    }
  }
}

/// A thread gathers from every window that holds its pixel, the last first, as the plain kernel does.
__global__ void __launch_bounds__(kImageThreads, 2) pool_gradient(const PoolParams p) {
  await_inputs();
  Position at;
  if (!at.find(p.grid)) return;
  const Window& w = p.window;
  const int channel = 4 * at.piece, down = at.row + w.pad_top, across = at.column + w.pad_left;
  const int last_x = min(across / w.stride_x, p.pooled_width - 1);
  Four sums = {};
#pragma unroll 1
  for (int y = min(down / w.stride_y, p.pooled_height - 1); y >= 0 && y * w.stride_y + w.height > down; --y) {
#pragma unroll 1
    for (int x = last_x; x >= 0 && x * w.stride_x + w.width > across; --x) {
      const Cells cells(p, y, x);
      Four shares = load(p.pooled, (at.image * p.pooled_height + y) * p.pooled_width + x, channel);
      if (p.kind == PoolKind::max) {
        keep_first_maxima(p, at, cells, shares);
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) shares.at[i] /= static_cast<float>(cells.divisor);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) sums.at[i] += shares.at[i];
    }
  }
  store(p.gradient, at.pixel, channel, p.channels - channel, sums);
}

}  // namespace

Kernel average_pool_kernel() { return reinterpret_cast<Kernel>(average_pool); }
Kernel pool_gradient_kernel() { return reinterpret_cast<Kernel>(pool_gradient); }

Kernel max_pool_kernel(Type type) {
  return reinterpret_cast<Kernel>(type == Type::i8    ? max_pool<Type::i8>
                                  : type == Type::f16 ? max_pool<Type::f16>
                                                      : max_pool<Type::f32>);
}

Kernel nearest_kernel() { return reinterpret_cast<Kernel>(nearest); }

Kernel pool_cascade_kernel(Type type) {
  return reinterpret_cast<Kernel>(type == Type::i8    ? pool_cascade<Type::i8>
                                  : type == Type::f16 ? pool_cascade<Type::f16>
                                                      : pool_cascade<Type::f32>);
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
