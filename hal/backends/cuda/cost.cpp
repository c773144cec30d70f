#include "hal/backends/cuda/cost.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace saccade::hal::cuda {

void Cost::add(const char* name, double weight, Resource resource, double count) {
  loads_[resource] += weight * count;
  if (terms_ != nullptr) *terms_ += fmt::format("{}:{}:{:.5g};", name, static_cast<int>(resource), count);
}

double Cost::cycles() const {
  double squares = 0;
  for (int resource = 0; resource < serial; ++resource) squares += loads_[resource] * loads_[resource];
  return loads_[serial] + std::sqrt(squares);
}

double curvature(Activation::Kind kind) {
  return flag(kind >= Activation::logistic) + flag(kind == Activation::mish);
}

double bytes_beyond_l2(double bytes, const Gpu& gpu) {
  return std::max(0.0, bytes - 0.25 * static_cast<double>(gpu.l2_bytes)) / gpu.multiprocessors;
}

namespace {

/// What the busiest multiprocessor is given.
struct Load {
  double blocks, together, waves;
  double rounds;   ///< The tiles that follow one another.
  double tiles;    ///< In all.
  double unlucky;  ///< More, if each of its blocks is one with the most tiles.
};

Load busiest(const ConvShape& shape, const Tiling& tiling, const Gpu& gpu) {
  const double processors = gpu.multiprocessors, across = tiling.grid.x;
  const double blocks = std::ceil(across * tiling.grid.y / processors);
  const double together = std::min<double>(blocks, tiling.blocks_at_once),
               waves = std::ceil(blocks / together);
  const double each = ceil_div(tiling.params.tiles, static_cast<int>(tiling.grid.y));
  const double tiles = std::max(waves * each, std::ceil(across * tiling.params.tiles / processors));
  Load load{blocks, together, waves, waves * each, tiles, std::max(0.0, blocks * each - tiles)};
  // The other lane's blocks fill about half of the gaps that a long kernel leaves at its end.
  if (const double mean = across * tiling.params.tiles / processors; shape.shares_gpu && mean > 2) {
    load.rounds = (load.rounds + std::max(1.0, mean / together)) / 2;
    load.tiles = (load.tiles + mean) / 2;
    load.unlucky /= 2;
  }
  return load;
}

Cost lean_cost(const ConvShape& shape, const Tiling& tiling, const Gpu& gpu, std::string* terms) {
  const ConvParams& p = tiling.params;
  const ConvVariant& v = *tiling.variant;

  const auto [blocks, together, waves, rounds, tiles, unlucky] = busiest(shape, tiling, gpu);

  // What a warp does for one tile.
  const double warps = v.threads() / 32.0, chunks = p.chunks, steps = p.weight_units / 2.0 / v.warps_k;
  const double tail_share = static_cast<double>(shape.tail_channels) / shape.channels;
  const double products = (steps + tail_share * shape.channels / (2 * kUnit)) * v.m_tiles * v.n_tiles *
                          instruction_of(shape.multiply).cycles;
  const double loads = steps * (v.m_tiles + v.n_tiles / 2.0);
  const double sums = 4.0 * v.m_tiles * v.n_tiles / v.warps_k;
  const double outputs = sums * ((shape.pooled ? 0.25 : 1) + flag(shape.keeps_unpooled) + tail_share);
  const int batch = lean_batch(is_windowed(v.lean), v.threads(), v.pixels());
  const double copies = chunks * ceil_div(p.band_rows, batch) * batch;
  const double split_sums = flag(v.warps_k > 1) * v.m_tiles * v.n_tiles, curved = curvature(shape.activation);

  const double turns = tiles * warps;
  const double patch_pixels = chunks * p.patch_rows * p.patch_columns.value,
               patch_bytes = patch_pixels * p.chunk_bytes;
  const double all_weights = p.weight_units * kUnit * v.channels(),
               weight_bytes = all_weights * (p.resident ? blocks : tiles);
  const double output_bytes = (outputs + sums * (flag(shape.residual) - flag(shape.only_tail_stored))) *
                              v.threads() * size_of(shape.type);
  const double tensor_bytes =
      static_cast<double>(shape.samples) * shape.height * shape.width * shape.channel_bytes +
      output_bytes * p.tiles * tiling.grid.x;
  const double synchronous = flag(!instruction_of(shape.multiply).asynchronous);
  const double alone = 4 / std::max(4.0, together * warps);

  Cost cost(terms);
  cost.add("lean products", 0.733, Cost::issue, turns * products);
  cost.add("lean unlucky products", 0.15, Cost::issue, unlucky * warps * products);
  cost.add("lean operand loads", 0.25, Cost::issue, turns * loads);
  cost.add("lean outputs", 1.51, Cost::issue, turns * outputs);
  cost.add("lean curved outputs", 0.34, Cost::issue, turns * outputs * curved);
  cost.add("lean residual outputs", 1.47, Cost::issue, turns * sums * flag(shape.residual));
  cost.add("lean tile set-up", 11.9, Cost::issue, turns);
  cost.add("lean chunk set-up", 2.14, Cost::issue, turns * chunks);
  cost.add("lean part set-up", 3.06, Cost::issue, turns * p.parts * flag(has_parts(v.lean)));
  cost.add("lean word loads", 0.28, Cost::issue, turns * loads * synchronous);
  cost.add("lean synchronous copies", 1.66, Cost::issue, turns * copies * synchronous);
  cost.add("lean own synchronous copies", 105, Cost::path, rounds * copies / batch * synchronous);
  cost.add("lean own synchronous steps", 46.8, Cost::path, rounds * steps * synchronous);
  cost.add("lean pixel copies", 0.635, Cost::issue, turns * copies);
  cost.add("lean weight copies", 0.000602, Cost::issue, weight_bytes);
  cost.add("lean block set-up", 19.1, Cost::issue, blocks * warps);
  cost.add("lean unhidden products", 0.138, Cost::issue, turns * products * alone);
  cost.add("lean unhidden outputs", 2.25, Cost::issue, turns * outputs * alone);
  cost.add("lean unhidden chunks", 49.5, Cost::issue, turns * chunks / together);
  cost.add("lean operand reads", 2.79, Cost::shared_memory, turns * loads);
  cost.add("lean copied pixels", 1.01, Cost::shared_memory, tiles * patch_pixels);
  cost.add("lean split sums", 11.9, Cost::shared_memory, turns * split_sums);
  cost.add("lean patch bytes", 0.0256, Cost::cache, tiles * patch_bytes);
  cost.add("lean patch pixels", 0.137, Cost::cache, tiles * patch_pixels);
  cost.add("lean weight bytes", 0.02, Cost::cache, weight_bytes);
  cost.add("lean output sectors", 0.974, Cost::cache,
           tiles * output_bytes / std::min(64, 8 * v.n_tiles * size_of(shape.type)));
  cost.add("lean bytes beyond L2", 0.0315, Cost::memory, bytes_beyond_l2(tensor_bytes, gpu));
  cost.add("lean own products", 1.6, Cost::path, rounds * products);
  cost.add("lean own steps", 30.6, Cost::path, rounds * steps);
  cost.add("lean own chunks", 94.5, Cost::path, rounds * chunks);
  cost.add("lean chunk waits", 160, Cost::path, rounds * chunks / (p.stages - 1));
  cost.add("lean own copies", 13.6, Cost::path, rounds * copies);
  cost.add("lean own outputs", 2.95, Cost::path, rounds * outputs);
  cost.add("lean own curved outputs", 8.35, Cost::path, rounds * outputs * curved);
  cost.add("lean residual wait", 136, Cost::path, rounds * flag(shape.residual));
  cost.add("lean own tiles", 779, Cost::path, rounds);
  cost.add("lean own split sums", 19.3, Cost::path, rounds * split_sums);
  cost.add("lean waves", 142, Cost::serial, waves);
  cost.add("lean first weights", 0.00227, Cost::serial,
           together * (p.resident ? all_weights : (p.stages - 1.0) * p.chunk_parts * p.weight_slots.step));
  cost.add("lean first patch", 0.0217, Cost::serial, together * p.patches.step);
  // A kernel that starts while another runs finds room unevenly, and one multiprocessor may get more blocks.
  const double piled = gpu.sm >= 90 && p.brief ? std::min(1.0, tiling.blocks_at_once - together) : 0;
  cost.add("lean piled products", 0.191, Cost::serial, piled * warps * products);
  cost.add("lean piled outputs", 0.789, Cost::serial, piled * warps * outputs);
  cost.add("lean piled bytes", 0.0103, Cost::serial, piled * (patch_bytes + all_weights));
  cost.add("lean launch", 1.65e+03, Cost::serial, 1);
  cost.add("lean launch without overlap", 1.38e+03, Cost::serial, flag(gpu.sm < 90));
  return cost;
}

Cost general_cost(const ConvShape& shape, const Tiling& tiling, const Gpu& gpu, std::string* terms) {
  const ConvParams& p = tiling.params;
  const ConvVariant& v = *tiling.variant;
  const Instruction& instruction = instruction_of(shape.multiply);

  const auto [blocks, together, waves, rounds, tiles, unlucky] = busiest(shape, tiling, gpu);

  // What one tile takes.
  const double steps = p.weight_units / 2.0, warps = v.threads() / 32.0, chunks = p.chunks;
  const double warp_steps = steps * v.warps_m * v.warps_n;
  const double own_steps =
      (chunks - 1) * ceil_div(p.chunk_steps, v.warps_k) + ceil_div(p.last_steps, v.warps_k);
  const double products = v.m_tiles * v.n_tiles * instruction.cycles;
  const double patch_pixels = chunks * p.patch_rows * p.patch_columns.value,
               patch_bytes = patch_pixels * p.pieces.value * kUnit;
  const double weight_bytes = steps * 2 * kUnit * v.channels() * (p.resident ? blocks / tiles : 1);
  const double copies = chunks * (p.column ? ceil_div(ceil_div(p.patch_rows, p.bands), 4) * 4
                                           : ceil_div(p.strands, v.threads()) * p.band_rows);
  const double outputs = v.pixels() * v.channels() / (shape.pooled ? 4.0 : 1.0),
               own_outputs = outputs / (4 * v.warps_m * v.warps_n * 32);
  const double curved = curvature(shape.activation);
  const double output_bytes = outputs * size_of(shape.type) * (shape.residual ? 2 : 1);
  const double in_flight = instruction.asynchronous ? p.stages - 1 : 1;
  const double tensor_bytes =
      static_cast<double>(shape.samples) * shape.height * shape.width * shape.channel_bytes +
      output_bytes * p.tiles * shape.channels / v.channels();

  Cost cost(terms);
  cost.add("products", 0.747, Cost::issue, tiles * warp_steps * products);
  cost.add("operand loads", 0.0684, Cost::issue, tiles * warp_steps * (v.m_tiles + v.n_tiles / 2.0) / 4);
  cost.add("unlucky products", 1.1, Cost::issue, unlucky * warp_steps * products);
  cost.add("unlisted steps", 3.27, Cost::issue, tiles * warp_steps * (v.m_tiles + 3) * flag(!p.listed) / 4);
  cost.add("outputs", 0.0453, Cost::issue, tiles * outputs);
  cost.add("curved outputs", 0.0239, Cost::issue, tiles * outputs * curved);
  cost.add("residual outputs", 0.014, Cost::issue, tiles * outputs * flag(shape.residual));
  cost.add("tile set-up", 5.41, Cost::issue, tiles * warps);
  cost.add("row lists", 21.2, Cost::issue, tiles * warps * p.warp_rows / 32);
  cost.add("chunk set-up", 0.257, Cost::issue, tiles * warps * chunks);
  cost.add("pixel copies", 2, Cost::issue, tiles * warps * copies);
  cost.add("weight copies", 6.18e-05, Cost::issue, tiles * weight_bytes);
  cost.add("block set-up", 77.7, Cost::issue, blocks * warps);
  cost.add("outputs in passes", 0.111, Cost::issue, tiles * outputs * flag(v.m_tiles * v.n_tiles > 20));
  cost.add("operand reads", 0.817, Cost::shared_memory,
           tiles * warp_steps * ((shape.pooled ? 8 : 4) * v.m_tiles + 2 * v.n_tiles));
  cost.add("copied bytes", 0.000241, Cost::shared_memory, tiles * (patch_bytes + weight_bytes));
  cost.add("copied pixels", 0.877, Cost::shared_memory, tiles * patch_pixels);
  cost.add("split sums", 0.0994, Cost::shared_memory, tiles * outputs * (v.warps_k - 1));
  cost.add("patch bytes", 0.0321, Cost::cache, tiles * patch_bytes);
  cost.add("patch pixels", 0.00469, Cost::cache, tiles * patch_pixels);
  cost.add("weight bytes", 0.0191, Cost::cache, tiles * weight_bytes);
  cost.add("output bytes", 0.000385, Cost::cache, tiles * output_bytes);
  cost.add("output sectors", 1.62, Cost::cache,
           tiles * output_bytes / std::min(64, 8 * v.n_tiles * size_of(shape.type)));
  cost.add("bytes beyond L2", 0.0654, Cost::memory, bytes_beyond_l2(tensor_bytes, gpu));
  cost.add("own products", 3.83, Cost::path, rounds * own_steps * products);
  cost.add("own steps", 10.2, Cost::path, rounds * own_steps);
  cost.add("own unpipelined steps", 12.6, Cost::path,
           rounds * own_steps * flag(!p.listed && v.m_tiles * v.n_tiles > 8));
  cost.add("own chunks", 625, Cost::path, rounds * chunks);
  cost.add("chunk waits", 43.1, Cost::path, rounds * chunks / in_flight);
  cost.add("own copies", 26.5, Cost::path, rounds * copies);
  cost.add("own outputs", 54.4, Cost::path, rounds * own_outputs);
  cost.add("own curved outputs", 44.9, Cost::path, rounds * own_outputs * curved);
  cost.add("residual wait", 544, Cost::path, rounds * flag(shape.residual));
  cost.add("own tiles", 1.07e+03, Cost::path, rounds);
  cost.add("waves", 348, Cost::path, waves);
  cost.add("own weight copies", 0.000544, Cost::path, rounds * weight_bytes * 128 / v.threads());
  cost.add("own split sums", 212, Cost::path, rounds * (v.warps_k - 1));
  cost.add("own synchronous copies", 40.5, Cost::path,
           rounds * (copies + weight_bytes / kUnit / v.threads()) * flag(!instruction.asynchronous));
  cost.add("synchronous copies", 9.33, Cost::issue,
           tiles * warps * (copies + weight_bytes / kUnit / v.threads()) * flag(!instruction.asynchronous));
  cost.add("unhidden outputs", 0.00076, Cost::issue, tiles * outputs / together);
  cost.add("unhidden curved outputs", 0.00411, Cost::issue, tiles * outputs * curved / together);
  cost.add("unhidden chunks", 61.6, Cost::issue, tiles * warps * chunks / together);
  cost.add("first chunk", 0.00703, Cost::serial, std::sqrt(waves) * (p.patches.step + p.weight_slots.step));
  // Timed alone, it does not show what its many branches cost in a network, where its code is seldom in the
  // cache.
  cost.add("cold code", 900, Cost::serial, flag(instruction.asynchronous));
  cost.add("launch", 1.23e+03, Cost::serial, 1);
  cost.add("launch without overlap", 2.75e+03, Cost::serial, flag(gpu.sm < 90));
  return cost;
}

}  // namespace

Cost conv_cost(const ConvShape& shape, const Tiling& tiling, const Gpu& gpu, std::string* terms) {
  return (tiling.variant->lean == LeanSum::none ? general_cost : lean_cost)(shape, tiling, gpu, terms);
}

double stem_cycles(const ConvShape& shape, const Gpu& gpu) {
  constexpr double kLaunch = 4000, kOutput = 0.09, kCurvedOutput = 0.012, kByte = 0.05;
  const double outputs =
      static_cast<double>(shape.samples) * shape.output_height * shape.output_width * shape.channels;
  const double issue =
      outputs / gpu.multiprocessors * (kOutput + kCurvedOutput * curvature(shape.activation));
  return kLaunch * (1 + 0.5 * flag(gpu.sm < 90)) + std::hypot(issue, kByte * bytes_beyond_l2(outputs, gpu));
}

double depthwise_cycles(const Conv& conv, int samples, const Gpu& gpu) {
  constexpr double kLaunch = 4000, kOutput = 0.1, kTap = 0.04;
  const double outputs = static_cast<double>(element_count(conv.output)) * samples / gpu.multiprocessors;
  return kLaunch * (1 + 0.5 * flag(gpu.sm < 90)) +
         outputs * (kOutput + kTap * conv.window.height * conv.window.width);
}

double halving_cycles(const View& input, int samples, const Gpu& gpu, bool awaited) {
  constexpr double kLaunch = 1000, kByte = 0.075;
  const double bytes = static_cast<double>(element_count(input)) * samples / gpu.multiprocessors;
  return kLaunch * flag(awaited) + kByte * bytes;
}

}  // namespace saccade::hal::cuda
