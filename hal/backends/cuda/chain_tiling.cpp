// A chain's tiles: their layout in shared memory, and their cost.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "hal/backends/cuda/chain.h"

namespace saccade::hal::cuda {
namespace {

constexpr int kMostMaps = 3 * kMostStages, kMostTileSide = 64;

/// Narrow pixels are copied four to a unit.
int pixels_in_unit(const Chain::Map& map) { return map.narrow() ? kUnit / 4 : 1; }

/// Where each map lies, and the bytes in all.
struct Layout {
  std::array<SharedPixels, kMostMaps> maps;
  int bytes = 0;
};

/// Each map takes the first hole that is free for its life.
Layout place_maps(const Chain& chain, int height, int width) {
  Layout layout;
  std::array<int, kMostMaps> ends{};
  const int first_byte = chain.gated ? ceil_div(live_list_end(height * width), kUnit) * kUnit : kScratchBytes;
  layout.bytes = first_byte;
  for (std::size_t index = 0; index < chain.maps.size(); ++index) {
    const Chain::Map& map = chain.maps[index];
    if (map.footprint.y.scale == 0) continue;  // it is only stored
    const int pitch = map.pitch();
    const int row_pitch = ceil_div(map.footprint.x.count(width) * pitch, kUnit) * kUnit;
    const int bytes = map.footprint.y.count(height) * row_pitch;
    int at = first_byte;
    for (bool moved = true; moved;) {
      moved = false;
      for (std::size_t other = 0; other < index; ++other) {
        const Chain::Map& earlier = chain.maps[other];
        const bool together = earlier.first_stage <= map.last_stage && map.first_stage <= earlier.last_stage;
        if (!together || ends[other] <= at || at + bytes <= layout.maps[other].at) continue;
        at = ends[other];
        moved = true;
      }
    }
    layout.maps[index] = {at, pitch, row_pitch};
    ends[index] = at + bytes;
    layout.bytes = std::max(layout.bytes, ends[index]);
  }
  return layout;
}

/// The sides that cut `length` evenly into tiles, each about a fifth longer than the last.
std::vector<int> even_sides(int length, int multiple) {
  std::vector<int> sides;
  for (int least = std::min(length, 2); least <= std::min(length, kMostTileSide);) {
    const int tiles = length / least, side = ceil_div(ceil_div(length, tiles), multiple) * multiple;
    if (side <= kMostTileSide) sides.push_back(side);
    least = side + 1 + side / 8;
  }
  return sides;
}

/// Whether the kernel's way of finding a cell's row is exact, also for an item's cells past the area's end.
bool rows_are_found(const Chain& chain, int height, int width) {
  return std::all_of(chain.stages.begin(), chain.stages.end(), [&](const Chain::Stage& stage) {
    const std::int64_t columns = stage.footprint.x.count(width),
                       cells = stage.footprint.y.count(height) * columns + kStreamedPixels;
    return cells * columns < 1 << kRowShift && cells / columns + 1 < 1 << (32 - kRowShift);
  });
}

Area area_of(const Footprint& footprint, const View& image, const ChainTile& tile) {
  return {tile.height * footprint.y.scale,
          tile.width * footprint.x.scale,
          footprint.y.before,
          footprint.x.before,
          footprint.y.count(tile.height),
          footprint.x.count(tile.width),
          static_cast<unsigned>(image.dims[2]),
          static_cast<unsigned>(image.dims[3])};
}

/// The pixels of a map from `top` rows and `left` columns ahead of the tile's own, at a channel.
SharedPixels pixels_at(const Chain& chain, const Layout& layout, int index, int top, int left,
                       std::int64_t channel) {
  if (index < 0) return {-1, 0, 0};
  const Chain::Map& map = chain.maps[index];
  SharedPixels pixels = layout.maps[index];
  pixels.at = pixels.of(map.footprint.y.before - top, map.footprint.x.before - left) +
              static_cast<int>(channel) - map.first_unit * kUnit;
  return pixels;
}

void lay_out_load(const Chain& chain, const Chain::Load& load, const Layout& layout, const ChainTile& tile,
                  FusedLoad& to) {
  const Chain::Map& map = chain.maps[load.map];
  Area& area = to.area = area_of(load.footprint, load.halved ? *load.halved : map.pixel, tile);
  to.doubling = load.halved ? 1 : 0;
  to.to = pixels_at(chain, layout, load.map, area.top, area.left, std::int64_t{load.first_unit} * kUnit);
  const int together = pixels_in_unit(map);
  area.step_x /= together;
  area.left /= together;
  area.width /= together;
  area.columns = ceil_div(area.columns, together);
  to.to.pitch *= together;
  to.units = make_divisor(load.units);
  to.row_units = make_divisor(area.columns * load.units);
}

/// Gives each thread the fewest rows to copy with which the loads from `first` to `end` all fit in the block.
void share_loads(int first, int end, int warps, FusedParams& params) {
  for (int rows = 2;; rows += rows < kCopiedAtOnce ? 2 : kCopiedAtOnce) {
    int used = 0, most_bands = 1;
    for (int i = first; i < end; ++i) {
      FusedLoad& load = params.loads[i];
      load.bands = ceil_div(load.area.rows, rows);
      const int count = ceil_div(load.bands * load.row_units.value, 32);
      params.load_warps[i] = {static_cast<std::uint16_t>(used), static_cast<std::uint16_t>(count)};
      used += count;
      most_bands = std::max(most_bands, load.bands);
    }
    if (used <= warps || most_bands == 1) return;
  }
}

/// How a stage's slabs are dealt out. Each group's are cut into enough items to keep the warps busy.
struct Items {
  int slabs, span, count;  ///< The first two count one group's slabs.

  Items(const Chain::Stage& stage, const ChainTile& tile)
      : slabs(ceil_div(stage.cells(tile), slab_pixels(stage.thin))) {
    const int warps = tile.threads / 32;
    const int least = stage.resident() ? 1 : ceil_div(slabs, kStreamedPixels / slab_pixels(stage.thin));
    const int rounds = ceil_div(least * stage.groups, warps);
    span = ceil_div(slabs, rounds * warps / stage.groups);
    count = ceil_div(slabs, span) * stage.groups;
  }

  /// A tile's live cells seldom fill more.
  void keep_first_slab(const Chain::Stage& stage) { slabs = span = 1, count = stage.groups; }
};

SharedCells cells_of(SharedPixels pixels, const Area& area) {
  return {pixels.at, pixels.pitch, pixels.row_pitch - area.columns * pixels.pitch};
}

void lay_out_stage(const Chain& chain, const Chain::Stage& stage, const Layout& layout, const ChainTile& tile,
                   FusedStage& to) {
  const Conv& conv = stage.conv;
  const Window& w = conv.window;
  const Area& area = to.area = area_of(stage.footprint, conv.output, tile);
  const Items items(stage, tile);
  to.cells = stage.cells(tile);
  to.row_multiplier = ceil_div(1 << kRowShift, area.columns);
  to.span = items.span * slab_pixels(stage.thin);
  to.items = items.count;
  const SharedPixels input = pixels_at(chain, layout, stage.input, area.top * w.stride_y + w.pad_top,
                                       area.left * w.stride_x + w.pad_left, conv.input.offset);
  to.tap_row_pitch = input.row_pitch;
  to.input = cells_of({input.at, input.pitch * w.stride_x, input.row_pitch * w.stride_y}, area);
  to.output = cells_of(pixels_at(chain, layout, stage.output, area.top, area.left, conv.output.offset), area);
  to.residual = cells_of(pixels_at(chain, layout, stage.residual, area.top, area.left,
                                   conv.residual ? conv.residual->offset : 0),
                         area);
}

/// What some stages or loads ask of one block.
struct Work {
  double products = 0, operand_loads = 0, word_loads = 0, strided_loads = 0;
  double streamed_steps = 0, weight_loads = 0;
  double slabs = 0, thin_slabs = 0, curved_slabs = 0, residual_slabs = 0, stored_slabs = 0, shifted_slabs = 0;
  double resident_items = 0, streamed_items = 0, stages = 0, stage_warps = 0;
  double loaded_bytes = 0, loaded_pixels = 0, stored_bytes = 0;
  /// Of the busiest warp.
  double own_steps = 0, own_products = 0, own_slabs = 0, own_resident_items = 0, own_streamed_items = 0;

  void add(const Chain& chain, const Chain::Load& load, const ChainTile& tile, double share) {
    const double pixels = share * load.footprint.y.count(tile.height) * load.footprint.x.count(tile.width) /
                          pixels_in_unit(chain.maps[load.map]);
    loaded_pixels += pixels;
    loaded_bytes += pixels * load.units * kUnit;
  }

  void add(const Chain& chain, const Chain::Stage& stage, const ChainTile& tile, double share) {
    const Conv& conv = stage.conv;
    Items items(stage, tile);
    const bool sparse = chain.gated && &stage != chain.stages.data() && conv.output.type == Type::f32;
    if (sparse) items.keep_first_slab(stage);
    const bool narrow = chain.maps[stage.input].narrow();
    const double streamed = flag(!stage.resident()), count = share * items.count;
    const double all = share * items.slabs * stage.groups,
                 codes = conv.output.type == Type::i8 ? all : 0.5 * all;
    const double slab_products = 4 * stage.steps * instruction_of(chain.multiply).cycles;
    const double loads = all * stage.steps * (stage.thin ? 2 : 1);
    const double rounds = ceil_div(items.count, tile.threads / 32);
    products += all * slab_products;
    operand_loads += loads;
    word_loads += loads * flag(narrow || chain.multiply == Multiply::int8_wmma);
    strided_loads += loads * flag(conv.window.stride_x > 1 && !narrow);
    streamed_steps += count * stage.steps * streamed;
    weight_loads += count * stage.steps * (stage.thin ? 1 : 2);
    slabs += codes;
    thin_slabs += codes * flag(stage.thin);
    curved_slabs += codes * curvature(conv.activation.kind);
    residual_slabs += all * flag(conv.residual.has_value());
    stored_slabs += all * flag(stage.stored_units != 0);
    shifted_slabs += all * streamed * flag(chain.kind() != FusedKind::silu);
    resident_items += count * (1 - streamed);
    streamed_items += count * streamed;
    stages += 1;
    stage_warps += share * tile.threads / 32;
    stored_bytes += share * tile.height * stage.footprint.y.scale * tile.width * stage.footprint.x.scale *
                    __builtin_popcount(stage.stored_units) * kUnit * size_of(conv.output.type);
    own_steps += rounds * stage.steps * streamed;
    own_products += rounds * items.span * slab_products;
    own_slabs += rounds * items.span;
    own_resident_items += rounds * (1 - streamed);
    own_streamed_items += rounds * streamed;
  }
};

}  // namespace

std::string ChainTile::name() const { return fmt::format("fused_{}x{}_w{}", width, height, threads / 32); }

std::vector<ChainTile> chain_tiles(const Chain& chain, const Gpu& gpu) {
  constexpr int kLeastPixels = 12, kMostAspect = 6, kLeastThreads = 64;
  int multiple = 1;  // a tile of narrow pixels begins with a unit
  for (const Chain::Map& map : chain.maps)
    if (map.narrow()) multiple = std::max(1, pixels_in_unit(map) / map.footprint.x.scale);
  std::vector<ChainTile> tiles;
  for (const int width : even_sides(chain.width, multiple))
    for (const int height : even_sides(chain.height, 1)) {
      if ((height * width < kLeastPixels && width < chain.width) ||
          (height > 2 * width && width < chain.width) ||
          (width > kMostAspect * height && height < chain.height) ||
          ceil_div(chain.height, height) > kMaxGridRows)
        continue;
      const int shared = place_maps(chain, height, width).bytes;
      if (shared > gpu.shared_per_block || !rows_are_found(chain, height, width)) break;
      for (int threads = kLeastThreads; threads <= kFusedThreads; threads *= 2)
        tiles.push_back(
            {height, width, threads, shared, resident_blocks(gpu, threads, shared, kFusedThreads / threads)});
    }
  return tiles;
}

void lay_out(const Chain& chain, const ChainTile& tile, FusedParams& params) {
  const Layout layout = place_maps(chain, tile.height, tile.width);
  for (std::size_t i = 0; i < chain.loads.size(); ++i)
    lay_out_load(chain, chain.loads[i], layout, tile, params.loads[i]);
  const int gate_loads = chain.gated ? 1 : 0;
  share_loads(0, gate_loads, tile.threads / 32, params);
  share_loads(gate_loads, params.load_count, tile.threads / 32, params);
  for (std::size_t i = 0; i < chain.stages.size(); ++i)
    lay_out_stage(chain, chain.stages[i], layout, tile, params.stages[i]);
}

Cost chain_cost(const Chain& chain, const ChainTile& tile, int samples, const Gpu& gpu, std::string* terms) {
  const dim3 grid = chain.grid(tile, samples);
  const double all_blocks = static_cast<double>(grid.x) * grid.y * grid.z;
  const double blocks = std::ceil(all_blocks / gpu.multiprocessors), warps = tile.threads / 32.0;
  const double together = std::min<double>(blocks, tile.blocks_at_once);
  const double waves = std::ceil(blocks / together);

  // Plan for a busy scene, with some dozens of live cells, in about half as many clusters, on a level of
  // thousands. One block at least is live.
  constexpr double kLiveCells = 0.002;
  const double live =
      !chain.gated ? 1 : std::max(1 / blocks, 1 - std::pow(1 - kLiveCells, tile.height * tile.width));
  Work work, first;
  for (const Chain::Load& load : chain.loads)
    work.add(chain, load, tile, &load == &chain.loads[0] ? 1 : live);
  for (const Chain::Stage& stage : chain.stages)
    work.add(chain, stage, tile, &stage == &chain.stages[0] ? 1 : live);
  first.add(chain, chain.stages[0], tile, 1);
  // A block that is not live ends after the first stage.
  const double live_waves = std::max(1.0, waves * live);
  const auto along_path = [&](double Work::*count) {
    return live_waves * work.*count + (waves - live_waves) * first.*count;
  };

  // What shared memory leaves of the L1 holds the weights. NVIDIA's chips keep 28 KB for it at least.
  constexpr double kLeastL1 = 28 * 1024;
  const double weight_bytes = chain.weight_bytes();
  const double l1_bytes = gpu.shared_per_multiprocessor + kLeastL1 - together * tile.shared;
  const double missed = std::max(0.0, 1 - l1_bytes / (1.5 * weight_bytes));

  Cost cost(terms);
  cost.add("fused products", 0.41, Cost::issue, blocks * work.products);
  cost.add("fused operand loads", 3.11, Cost::issue, blocks * work.operand_loads);
  cost.add("fused word loads", 0.394, Cost::issue, blocks * work.word_loads);
  cost.add("fused streamed steps", 1.09, Cost::issue, blocks * work.streamed_steps);
  cost.add("fused slabs", 12.7, Cost::issue, blocks * work.slabs);
  cost.add("fused thin slabs", 3.03, Cost::issue, blocks * work.thin_slabs);
  cost.add("fused curved slabs", 6.3, Cost::issue, blocks * work.curved_slabs);
  cost.add("fused residual slabs", 55.8, Cost::issue, blocks * work.residual_slabs);
  cost.add("fused stored slabs", 15.7, Cost::issue, blocks * work.stored_slabs);
  cost.add("fused shifted slabs", 12, Cost::issue, blocks * work.shifted_slabs);
  cost.add("fused resident items", 8.03, Cost::issue, blocks * work.resident_items);
  cost.add("fused streamed items", 93.7, Cost::issue, blocks * work.streamed_items);
  cost.add("fused stage set-up", 77.9, Cost::issue, blocks * work.stage_warps);
  cost.add("fused block set-up", 5.99, Cost::issue, blocks * warps);
  cost.add("fused copies", 0.00736, Cost::issue, blocks * work.loaded_bytes);
  cost.add("fused unhidden slabs", 262, Cost::issue, blocks * work.slabs / (together * warps));
  cost.add("fused operand reads", 3.65, Cost::shared_memory, blocks * work.operand_loads);
  cost.add("fused strided reads", 7, Cost::shared_memory, blocks * work.strided_loads);
  cost.add("fused weight reads", 1.88, Cost::shared_memory, blocks * work.weight_loads);
  cost.add("fused writes", 10.5, Cost::shared_memory, blocks * work.slabs);
  cost.add("fused loaded bytes", 0.0343, Cost::cache, blocks * work.loaded_bytes);
  cost.add("fused rows", 1, Cost::cache, blocks * tile.height);
  cost.add("fused loaded pixels", 0.479, Cost::cache, blocks * work.loaded_pixels);
  cost.add("fused stored bytes", 0.0733, Cost::cache, blocks * work.stored_bytes);
  cost.add("fused missed weights", 8.89, Cost::cache, blocks * work.weight_loads * missed);
  cost.add("fused bytes beyond L2", 0.0694, Cost::memory,
           bytes_beyond_l2(all_blocks * (work.loaded_bytes + work.stored_bytes), gpu));
  cost.add("fused own steps", 153, Cost::path, along_path(&Work::own_steps));
  cost.add("fused own missed steps", 2.43, Cost::path, along_path(&Work::own_steps) * missed);
  cost.add("fused own products", 0.27, Cost::path, along_path(&Work::own_products));
  cost.add("fused own slabs", 352, Cost::path, along_path(&Work::own_slabs));
  cost.add("fused own resident items", 745, Cost::path, along_path(&Work::own_resident_items));
  cost.add("fused own streamed items", 704, Cost::path, along_path(&Work::own_streamed_items));
  cost.add("fused barriers", 551, Cost::path, along_path(&Work::stages));
  cost.add("fused waves", 179, Cost::path, waves + live_waves * flag(chain.gated));
  cost.add("fused own copies", 2.53, Cost::path, waves * work.loaded_bytes / tile.threads);
  cost.add("fused own synchronous copies", 0.124, Cost::path,
           waves * work.loaded_bytes / tile.threads * flag(!instruction_of(chain.multiply).asynchronous));
  cost.add("fused first weights", 0.00915, Cost::serial, weight_bytes);
  cost.add("fused launch", 2.53e+03, Cost::serial, 1);
  cost.add("fused launch without overlap", 300, Cost::serial, flag(gpu.sm < 90));
  return cost;
}

}  // namespace saccade::hal::cuda
