// The kernels, other than dense convolution, for images in the fast layout. C++14.
#pragma once

#include "hal/backends/cuda/kernels/common.h"
#include "hal/portable/kinds.h"

namespace saccade {
namespace hal {
namespace cuda {

constexpr int kImageThreads = 256;

/// Gives each thread one piece of the channels at one position of a batch of images.
struct ImageGrid {
  Divisor pieces, columns, rows;
  int threads;  ///< Of the whole batch.
};

/// A thread sums four channels of kDepthwiseColumns neighbouring pixels.
struct DepthwiseParams {
  ImageGrid grid;
  Pixels input;
  int height, width, output_width;
  int pad_top, pad_left;
  const char* padding;
  const char* weights;  ///< [tap][channel], padded to whole pieces: INT8 codes, or floats.
  Epilogue epilogue;    ///< Its numbers are stored piece by piece.
};
constexpr int kDepthwiseColumns = 4;
/// Null unless the window is 3 or 5 square and the stride 1 or 2.
Kernel depthwise_kernel(Type input, int window, int stride);

/// Moves units unconverted: the largest of a window, or the cell that `source_y` and `source_x` name.
struct MoveParams {
  ImageGrid grid;
  Pixels input, output;
  int height, width, channel_bytes;
  Window window;
  const int *source_y, *source_x;
};
Kernel max_pool_kernel(Type type);
Kernel nearest_kernel();

/// Max-pools at stride 1 that each read the one before, as in SPP. A block keeps one unit of one image in
/// shared memory, twice over.
struct CascadeParams {
  static constexpr int kMaxPools = 4, kMostThreads = 512;
  Pixels input, outputs[kMaxPools];
  int pools, radius;
  int height, channel_bytes;
  Divisor width;
};
Kernel pool_cascade_kernel(Type type);

/// A tensor of any type, four channels at a time.
struct Operand {
  Pixels pixels;
  Type type;
  const float* numbers;  ///< For `i8`, two for each channel: scale and zero point, or gain and offset.
};

/// An operand whose rows and samples lie any distance apart: a part of a longer row of tokens, or something
/// that is broadcast.
struct Strided {
  Operand first_row;
  int64_t sample_bytes;
  int row_bytes;
  bool one_channel;  ///< One floating-point number stands for all of a pixel's.
};

/// output = activate(function(a)) or activate(function(a, b))
struct PointwiseParams {
  ImageGrid grid;
  int channels;
  Strided a, b, output;
  Activation activation;
  bool has_b;
  BinaryKind binary;
  UnaryKind unary;
  float alpha, beta;
};
Kernel pointwise_kernel();

/// One bit for each channel of `a` that is above 0. A thread makes a byte.
Kernel signs_kernel();

/// For a window that is not dilated. A thread makes four channels of a pooled pixel, or for a gradient, of
/// an unpooled one.
struct PoolParams {
  ImageGrid grid;
  Operand unpooled, pooled;  ///< For a gradient, `pooled` is that to the pool's output.
  Operand gradient;          ///< To the pool's input.
  PoolKind kind;
  Window window;
  int channels, height, width, pooled_height, pooled_width;
  int pad_bottom, pad_right;
};
Kernel average_pool_kernel();
Kernel pool_gradient_kernel();

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
