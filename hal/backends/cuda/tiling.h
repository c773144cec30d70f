// How a convolution is cut into tiles and chunks. Pure functions of the layer and the GPU's limits.
#pragma once

#include <string>
#include <vector>

#include "hal/backends/cuda/kernels/conv.h"
#include "hal/backends/cuda/launch.h"
#include "hal/device/device.h"

namespace saccade::hal::cuda {

constexpr int kMaxGridRows = 65535;

struct Instruction {
  const char* name;
  int element_bytes;  ///< 1 for bits, eight of which make an element.
  bool asynchronous;  ///< Its kernels copy with cp.async.
  bool tensor_cores;
  /// Of a multiprocessor, for one 16 x 8 tile to take a step of 32 bytes. Only ratios matter.
  double cycles;
  ConvVariants variants;
};

const Instruction& instruction_of(Multiply multiply);

/// The blocks that one multiprocessor holds at once, of which its registers would hold `by_registers`.
int resident_blocks(const Gpu& gpu, int threads, int shared, int by_registers);

/// All that a convolution's speed depends on.
struct ConvShape {
  Multiply multiply = Multiply::fp32_fma;
  int samples = 1;
  int height = 1, width = 1, channel_bytes = 1;  ///< The input's.
  bool narrow = false;                           ///< Its pixels have four elements, and are under a unit.
  Window window;
  bool pooled = false;
  int output_height = 1, output_width = 1, channels = 1;  ///< After pooling, before upsampling.
  Type type = Type::f32;
  bool residual = false;
  Activation::Kind activation = Activation::identity;
  bool usual = false;                        ///< Its epilogue is one that the lean kernels have.
  bool logits = false;                       ///< Its sums are only scaled, and stored as FP32.
  int doubled_first = 0, doubled_bytes = 0;  ///< The channels that are upsampled as they are read.
  bool keeps_unpooled = false;               ///< It stores its own output as well as the pool's.
  int tail_channels = 0;                     ///< Of a 1x1 layer that reads its output.
  bool only_tail_stored = false;
  bool shares_gpu = false;  ///< Another lane's kernels run beside it.

  int pool_size() const { return pooled ? 2 : 1; }
  /// The window's width in units: less than in pixels, where those are narrow.
  int window_units() const;
  /// Whether the sum takes the channels two units at a time.
  bool paired() const;
  /// The length of a sum in units, made even.
  int sum_units() const;
  std::string key() const;
};

/// One way to run a shape.
struct Tiling {
  const ConvVariant* variant = nullptr;
  ConvParams params{};  ///< All but the addresses and the epilogue.
  dim3 grid;
  int shared = 0;
  int blocks_at_once = 0;  ///< On one multiprocessor.

  /// Sets the grid, once `shared` is known. A persistent block takes one tile after another, and the result
  /// is false where none would have to.
  bool spread(const Gpu& gpu, bool persistent);
  /// Has persistent blocks end sooner, so that another kernel's can take their places.
  void give_way();
  std::string name() const;
  Launch launch() const;
};

/// Sets a patch's pitches, where it has `columns_each` for each output pixel. Eight neighbouring pixels of a
/// tile, which `ldmatrix` reads together, must lie in different banks.
void lay_out_patch(const ConvShape& shape, int columns_each, ConvParams& p);

/// Every way that fits the GPU. Weights are packed for a warp's width, so once they are, `n_tiles` keeps to
/// it.
std::vector<Tiling> tilings(const ConvShape& shape, const Gpu& gpu, int n_tiles = 0);

}  // namespace saccade::hal::cuda
