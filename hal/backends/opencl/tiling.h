// The ways to cut a convolution's matrix product into work-groups and work-items: see kernels/products.cl.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hal/backends/opencl/kernel.h"

namespace saccade::hal::opencl {

struct Tiling {
  int tile_pixels, tile_channels;  ///< Of a work-group.
  int item_pixels, item_vectors;   ///< Of a work-item.
  int step_units;                  ///< Those that local memory holds at a time; 0 where it is not used.
  int lanes = 4;
  int unit = 4;  ///< The input channels that are loaded together.

  bool is_direct() const { return step_units == 0; }
  int group_size() const { return tile_pixels / item_pixels * (tile_channels / lanes / item_vectors); }
  std::string name() const;
};

/// A convolution's size as a matrix product.
struct Product {
  std::int64_t pixels;           ///< Of the whole batch.
  std::int64_t inputs, outputs;  ///< Of one group.
  std::int64_t taps, groups;
  bool floating;
};

/// Those within the device's limits, the likely fastest first. The last suits any device.
std::vector<Tiling> rank_tilings(const Product& product, const Target& target);

}  // namespace saccade::hal::opencl
