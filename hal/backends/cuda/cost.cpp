#include "hal/backends/cuda/cost.h"

#include <algorithm>
#include <cmath>

namespace saccade::hal::cuda {
namespace {

/// Cycles for each count of `cost_terms`, in its order.
constexpr double kWeights[kCostTerms] = {
    0.747,    0.0684, 1.1,      3.27,  0.0453,   0.0239, 0.014,   5.41,    21.2,    0.257,   2,
    6.18e-05, 77.7,   0.111,    0.817, 0.000241, 0.877,  0.0994,  0.0321,  0.00469, 0.0191,  0.000385,
    1.62,     0.0654, 3.83,     10.2,  12.6,     625,    43.1,    26.5,    54.4,    44.9,    544,
    1.07e+03, 348,    0.000544, 212,   40.5,     9.33,   0.00076, 0.00411, 61.6,    0.00703, 1.23e+03};

double flag(bool condition) { return condition ? 1 : 0; }

}  // namespace

std::array<CostTerm, kCostTerms> cost_terms(const ConvShape& shape, const Tiling& tiling, const Gpu& gpu) {
  const ConvParams& p = tiling.params;
  const ConvVariant& v = *tiling.variant;
  const Instruction& instruction = instruction_of(shape.multiply);

  // What the busiest multiprocessor is given. With bad luck, each of its blocks is one with the most tiles.
  const double processors = gpu.multiprocessors;
  const double blocks = std::ceil(static_cast<double>(tiling.grid.x) * tiling.grid.y / processors);
  const double together = std::min<double>(blocks, tiling.blocks_at_once),
               waves = std::ceil(blocks / together);
  const double each = ceil_div(p.tiles, static_cast<int>(tiling.grid.y)), rounds = waves * each;
  const double tiles = std::max(rounds, std::ceil(static_cast<double>(tiling.grid.x) * p.tiles / processors));
  const double unlucky = std::max(0.0, blocks * each - tiles);

  // What one tile takes.
  const double steps = p.weight_units / 2.0, warps = v.threads() / 32.0, chunks = p.chunks;
  const double warp_steps = steps * v.warps_m * v.warps_n;
  const double own_steps =
      (chunks - 1) * ceil_div(p.chunk_steps, v.warps_k) + ceil_div(p.last_steps, v.warps_k);
  const double products = v.m_tiles * v.n_tiles * instruction.cycles;
  const double patch_pixels = chunks * tiling.patch_rows * p.patch_columns.value,
               patch_bytes = patch_pixels * p.pieces.value * kUnit;
  const double weight_bytes = steps * 2 * kUnit * v.channels() * (p.resident ? blocks / tiles : 1);
  const double copies = chunks * (p.column ? ceil_div(ceil_div(tiling.patch_rows, p.bands), 4) * 4
                                           : ceil_div(p.strands, v.threads()) * p.band_rows);
  const double outputs = v.pixels() * v.channels() / (shape.pooled ? 4.0 : 1.0),
               own_outputs = outputs / (4 * v.warps_m * v.warps_n * 32);
  const double curved =
      flag(shape.activation >= Activation::logistic) + flag(shape.activation == Activation::mish);
  const double output_bytes = outputs * size_of(shape.type) * (shape.residual ? 2 : 1);
  const double in_flight = instruction.asynchronous ? p.stages - 1 : 1;
  const double tensor_bytes =
      static_cast<double>(shape.samples) * shape.height * shape.width * shape.channel_bytes +
      output_bytes * p.tiles * shape.channels / v.channels();

  using R = CostTerm;
  return {
      {{R::issue, tiles * warp_steps * products},
       {R::issue, tiles * warp_steps * (v.m_tiles + v.n_tiles / 2.0) / 4},
       {R::issue, unlucky * warp_steps * products},
       {R::issue, tiles * warp_steps * (v.m_tiles + 3) * flag(!p.listed) / 4},
       {R::issue, tiles * outputs},
       {R::issue, tiles * outputs * curved},
       {R::issue, tiles * outputs * flag(shape.residual)},
       {R::issue, tiles * warps},
       {R::issue, tiles * warps * p.warp_rows / 32},
       {R::issue, tiles * warps * chunks},
       {R::issue, tiles * warps * copies},
       {R::issue, tiles * weight_bytes},
       {R::issue, blocks * warps},
       {R::issue, tiles * outputs * flag(v.m_tiles * v.n_tiles > 20)},
       {R::shared_memory, tiles * warp_steps * ((shape.pooled ? 8 : 4) * v.m_tiles + 2 * v.n_tiles)},
       {R::shared_memory, tiles * (patch_bytes + weight_bytes)},
       {R::shared_memory, tiles * patch_pixels},
       {R::shared_memory, tiles * outputs * (v.warps_k - 1)},
       {R::cache, tiles * patch_bytes},
       {R::cache, tiles * patch_pixels},
       {R::cache, tiles * weight_bytes},
       {R::cache, tiles * output_bytes},
       {R::cache, tiles * output_bytes / std::min(64, 8 * v.n_tiles * size_of(shape.type))},
       {R::memory, std::max(0.0, tensor_bytes - 0.25 * static_cast<double>(gpu.l2_bytes)) / processors},
       {R::path, rounds * own_steps * products},
       {R::path, rounds * own_steps},
       {R::path, rounds * own_steps * flag(!p.listed && v.m_tiles * v.n_tiles > 8)},
       {R::path, rounds * chunks},
       {R::path, rounds * chunks / in_flight},
       {R::path, rounds * copies},
       {R::path, rounds * own_outputs},
       {R::path, rounds * own_outputs * curved},
       {R::path, rounds * flag(shape.residual)},
       {R::path, rounds},
       {R::path, waves},
       {R::path, rounds * weight_bytes * 128 / v.threads()},
       {R::path, rounds * (v.warps_k - 1)},
       {R::path, rounds * (copies + weight_bytes / kUnit / v.threads()) * flag(!instruction.asynchronous)},
       {R::issue,
        tiles * warps * (copies + weight_bytes / kUnit / v.threads()) * flag(!instruction.asynchronous)},
       {R::issue, tiles * outputs / together},
       {R::issue, tiles * outputs * curved / together},
       {R::issue, tiles * warps * chunks / together},
       {R::kResources, std::sqrt(waves) * (p.patches.step + p.weight_slots.step)},
       {R::kResources, 1}}};  // the first chunk's way and the launch overlap nothing
}

double estimate(const ConvShape& shape, const Tiling& tiling, const Gpu& gpu) {
  double loads[CostTerm::kResources + 1] = {};
  const double* weight = kWeights;
  for (const CostTerm& term : cost_terms(shape, tiling, gpu)) loads[term.resource] += *weight++ * term.count;
  double squares = 0;
  for (int resource = 0; resource < CostTerm::kResources; ++resource)
    squares += loads[resource] * loads[resource];
  return loads[CostTerm::kResources] + std::sqrt(squares);
}

}  // namespace saccade::hal::cuda
