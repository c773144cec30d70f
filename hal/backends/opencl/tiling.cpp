#include "hal/backends/opencl/tiling.h"

#include <fmt/core.h>

#include <algorithm>

namespace saccade::hal::opencl {
namespace {

// Items of 8 x 8 do the most work for each read of local memory. The smaller ones are for layers with few
// channels, for those too small to give every compute unit a large tile, and for GPUs with few registers.
constexpr Tiling kTiled[] = {
    {128, 128, 8, 2, 2}, {128, 128, 8, 2, 4}, {128, 96, 8, 2, 2}, {128, 80, 8, 2, 4}, {256, 64, 8, 2, 2},
    {128, 64, 8, 2, 2},  {128, 64, 8, 2, 4},  {64, 128, 8, 2, 4}, {128, 48, 8, 2, 2}, {256, 32, 8, 2, 2},
    {128, 64, 8, 1, 4},  {64, 64, 8, 1, 4},   {128, 32, 8, 1, 4}, {256, 16, 8, 1, 2}, {64, 64, 4, 1, 8},
    {64, 32, 4, 1, 4},   {32, 64, 4, 1, 8},   {128, 16, 4, 1, 4}, {32, 32, 4, 1, 4},  {256, 4, 2, 1, 4},
};

constexpr Tiling kDirect[] = {
    {256, 16, 4, 4, 0}, {128, 16, 2, 4, 0}, {256, 8, 4, 2, 0}, {128, 8, 2, 2, 0},
    {256, 4, 4, 1, 0},  {128, 4, 2, 1, 0},  {64, 8, 4, 2, 0},
};

constexpr Tiling kSmallest{2, 4, 2, 1, 0};

/// Items that fill a CPU's vector registers, of which there are 32 with AVX-512 and NEON, and 16 with AVX2.
std::vector<Tiling> cpu_tilings(int most_lanes) {
  constexpr int kGroupSize = 4;
  const int sums = most_lanes == 8 ? 12 : 24;
  std::vector<Tiling> tilings;
  for (int lanes = most_lanes; lanes >= 4; lanes /= 2) {
    for (int vectors = lanes == most_lanes ? sums / 6 : 3; vectors >= 1; --vectors) {
      const int pixels = std::min(sums / vectors, 8);  // Each needs a register for its address too.
      tilings.push_back({kGroupSize * pixels, vectors * lanes, pixels, vectors, 0, lanes, 1});
    }
  }
  return tilings;
}

std::int64_t local_bytes(const Tiling& t, bool floating) {
  constexpr int kMostSkew = 16;
  return std::int64_t{2} * t.step_units * (t.tile_pixels + kMostSkew + t.tile_channels) * (floating ? 16 : 4);
}

/// In vector multiplies, on the busiest compute unit. The weights are counts of instructions, not
/// measurements.
double estimate(const Tiling& t, const Product& product, const Target& target) {
  const std::int64_t units =
      round_up(product.taps * ceil_div(product.inputs, t.unit), std::max(t.step_units, 1));
  const std::int64_t groups =
      ceil_div(product.pixels, t.tile_pixels) * ceil_div(product.outputs, t.tile_channels) * product.groups;
  const auto rounds = static_cast<double>(ceil_div(groups, target.device.compute_units));
  const double multiplies = static_cast<double>(units * t.unit) * t.tile_pixels * t.tile_channels / t.lanes;
  const double pixel_loads = 1.0 / (t.item_vectors * t.unit), weight_loads = 1.0 / t.item_pixels;
  if (target.for_cpu) return rounds * multiplies * (1 + (pixel_loads + weight_loads) / 2);

  // A compute unit needs about so many work-items to hide its latencies.
  constexpr double kBusyItems = 256;
  const double idleness = std::max(1.0, kBusyItems / (rounds * t.group_size()));
  double overhead = 0;
  if (t.is_direct()) {
    overhead = (target.device.dedicated_local ? 10 : 2) * (pixel_loads + weight_loads);
    // GPUs without local memory are small ones, on which more than 32 sums spill from the registers.
    if (!target.device.dedicated_local && t.item_pixels * t.item_vectors > 8) overhead += 1;
  } else {
    const double staging = 6.0 / t.tile_channels + 2.0 / t.tile_pixels;
    overhead = 2 * (pixel_loads + weight_loads) + staging + 0.2 / t.step_units;
    if (!target.device.dedicated_local) overhead += 2;
  }
  return rounds * multiplies * idleness * (1 + overhead);
}

}  // namespace

std::string Tiling::name() const {
  const std::string item = fmt::format("{}x{}", item_pixels, item_vectors * lanes);
  if (is_direct()) return fmt::format("direct_{}_v{}_g{}", item, lanes, group_size());
  return fmt::format("{}x{}x{}_{}", tile_pixels, tile_channels, step_units * unit, item);
}

std::vector<Tiling> rank_tilings(const Product& product, const Target& target) {
  std::vector<Tiling> tilings;
  if (target.for_cpu) {
    tilings = cpu_tilings(target.lanes_for(kMaxLanes));
  } else {
    tilings.assign(std::begin(kTiled), std::end(kTiled));
    tilings.insert(tilings.end(), std::begin(kDirect), std::end(kDirect));
  }
  const auto too_large = [&](const Tiling& t) {
    return t.group_size() > target.device.max_group ||
           local_bytes(t, product.floating) > target.device.local_bytes;
  };
  tilings.erase(std::remove_if(tilings.begin(), tilings.end(), too_large), tilings.end());
  std::stable_sort(tilings.begin(), tilings.end(), [&](const Tiling& a, const Tiling& b) {
    return estimate(a, product, target) < estimate(b, product, target);
  });
  tilings.push_back(kSmallest);
  return tilings;
}

}  // namespace saccade::hal::opencl
