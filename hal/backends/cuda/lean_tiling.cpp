#include "hal/backends/cuda/lean_tiling.h"

#include <algorithm>
#include <map>

namespace saccade::hal::cuda {
namespace {

bool suits(const ConvShape& shape, const ConvVariant& v) {
  const Window& w = shape.window;
  const int side = is_windowed(v.lean) ? 3 : 1, step = w.stride_y * shape.pool_size();
  const bool window = w.height == side && w.width == side && w.stride_x == w.stride_y && w.dilation_y == 1 &&
                      w.dilation_x == 1 && step <= 2 && (side == 3 || w.stride_y == 1);
  // The middle of every window is in the picture.
  const auto covers = [&](int input, int output, int pad) {
    return input == output * step && (pad == side / 2 || (pad == 0 && w.stride_y == 2));
  };
  const bool ragged = !lean_fills_groups(v.n_tiles) && v.warps_n == 1 && !shape.residual;
  const bool finishes =
      v.logits ? shape.logits : shape.usual && shape.channels % (ragged ? kUnit : v.channels()) == 0;
  return finishes && !shape.narrow && window && covers(shape.height, shape.output_height, w.pad_top) &&
         covers(shape.width, shape.output_width, w.pad_left) &&
         (!shape.pooled || lean_pools(v.warps_k, v.m_tiles)) &&
         (!shape.keeps_unpooled || lean_keeps_unpooled(v.lean, v.m_tiles, v.n_tiles)) &&
         v.tailed == (shape.tail_channels > 0) && (!v.tailed || shape.channels == v.channels());
}

/// What follows from the shape alone.
ConvParams describe_lean(const ConvShape& shape) {
  const Window& w = shape.window;
  ConvParams p{};
  p.column = w.height == 1 && !shape.pooled && shape.doubled_bytes == 0;
  p.doubled_first = shape.doubled_first, p.doubled_bytes = shape.doubled_bytes;
  const int pixels = shape.samples * shape.height * shape.width;
  p.input_rows = p.column ? pixels : shape.samples * shape.height;
  p.width = p.column ? 1 : shape.width;
  p.output_rows = p.column ? pixels : shape.samples * shape.output_height;
  p.output_width = p.column ? 1 : shape.output_width;
  p.pooled_width = make_divisor(p.output_width);
  p.tail_groups = shape.tail_channels / kTailGroup;
  p.tall_rows = make_divisor(shape.height);
  p.channel_bytes = shape.channel_bytes;
  p.padding_pitch = padding_pitch(shape.channel_bytes);
  p.pad_top = w.pad_top, p.pad_left = w.pad_left;
  p.stride_y = w.stride_y * shape.pool_size();
  p.reach_y = w.height - 1 + shape.pool_size();
  p.taps = make_divisor(w.height * w.width);
  p.weight_units = shape.sum_units();
  return p;
}

void cut_tiles(int pixels, int width, ConvParams& p) {
  p.tile_width = make_divisor(width);
  p.tile_height = std::min(pixels / width, p.output_rows);
  p.tile_columns = width * p.stride_y;
  p.tiles_across = make_divisor(p.output_width / width);
  p.tiles = p.tiles_across.value * ceil_div(p.output_rows, p.tile_height);
  p.patch_columns = make_divisor((width - 1) * p.stride_y + p.reach_y);
  p.patch_rows = (p.tile_height - 1) * p.stride_y + p.reach_y;
}

/// Of the widths that divide the output's, those that waste least on empty rows and on the patch's border.
std::vector<int> good_widths(const ConvShape& shape, int pixels, ConvParams p) {
  constexpr std::size_t kKept = 2;
  std::multimap<double, int> ranked;
  for (int width = 1; width <= std::min(pixels, p.output_width); ++width) {
    if (p.output_width % width != 0) continue;
    cut_tiles(pixels, width, p);
    const double sums = 8.0 * pixels * shape.pool_size() * shape.pool_size();
    ranked.emplace(p.tiles * (sums + p.patch_rows * (p.patch_columns.value + 1.0)), width);
  }
  std::vector<int> widths;
  for (const auto& entry : ranked)
    if (widths.size() < kKept) widths.push_back(entry.second);
  return widths;
}

/// Shared memory and the grid. False when a block does not fit.
bool fit(Tiling& tiling, bool asynchronous, const Gpu& gpu, bool persistent) {
  ConvParams& p = tiling.params;
  const ConvVariant& v = *tiling.variant;
  const int patch_bytes = p.padding_row + (is_windowed(v.lean) ? p.row_pitch : 0);
  const int slots = persistent ? p.stages : std::min(p.stages, p.chunks);
  const std::int64_t weight_bytes = asynchronous ? p.weight_units / p.parts * v.channels() * kUnit : 0;
  const int weight_slots = p.resident ? p.parts : slots * p.chunk_parts;
  p.tail_at = Epilogue::kRows * v.channels() * 4;
  p.sums_at = p.tail_at + p.tail_groups * tail_group_bytes(v.channels());
  const std::int64_t sum_bytes = v.warps_k == 1 ? 0 : v.warps_k * v.pixels() * v.channels() * 4;
  const std::int64_t shared =
      p.sums_at + std::max(sum_bytes, weight_slots * weight_bytes + std::int64_t{slots} * patch_bytes);
  if (shared > gpu.shared_per_block) return false;
  p.weight_slots = make_ring(p.sums_at, weight_slots, static_cast<int>(weight_bytes));
  p.patches = make_ring(p.weight_slots.last + p.weight_slots.step, slots, patch_bytes);
  tiling.shared = static_cast<int>(shared);

  // With more waves than these, a block for each tile is never the quickest.
  constexpr std::int64_t kMostWaves = 4;
  return tiling.spread(gpu, persistent) &&
         (persistent ||
          std::int64_t{tiling.grid.x} * p.tiles <= kMostWaves * gpu.multiprocessors * tiling.blocks_at_once);
}

/// A block with only one tile may copy all its chunks at the start. One with several gains nothing by copying
/// more than a tile ahead. Without asynchronous copies there are two stages, and the weights stay in global
/// memory.
void add_pipelines(Tiling tiling, bool asynchronous, const Gpu& gpu, std::vector<Tiling>& all) {
  ConvParams& p = tiling.params;
  for (const bool persistent : {false, true})
    for (const bool resident : {false, true})
      for (const int stages : {2, 3, 4, 5, 9}) {
        const bool useful = persistent ? tiling.variant->warps_k == 1 && stages <= std::min(3, p.chunks + 1)
                                       : stages <= p.chunks + 1 && (stages <= 3 || stages > p.chunks);
        if (!useful || (asynchronous ? !resident && p.chunks <= stages : resident || stages > 2)) continue;
        p.stages = stages, p.resident = resident;
        if (fit(tiling, asynchronous, gpu, persistent)) all.push_back(tiling);
      }
}

}  // namespace

void add_lean_tilings(const ConvShape& shape, const ConvVariant& variant, const Gpu& gpu,
                      std::vector<Tiling>& all) {
  if (!suits(shape, variant)) return;
  const ConvParams common = describe_lean(shape);
  const int pixels = variant.pixels() / (shape.pooled ? 4 : 1);
  const int part_units = 2 * variant.warps_k * steps_of(variant.lean);
  const int parts = common.weight_units / part_units;
  if (common.weight_units % part_units != 0 ||
      ((parts > 1 || shape.doubled_bytes > 0) && !has_parts(variant.lean)) ||
      (variant.lean == LeanSum::of_3x3 && !shape.paired()))
    return;
  for (const int width : good_widths(shape, pixels, common))
    for (int chunk_parts = 1; chunk_parts <= parts; ++chunk_parts) {
      const int units = chunk_parts * part_units / common.taps.value;
      if (units > kMostChunkUnits) break;
      if (parts % chunk_parts != 0 || shape.doubled_first % (units * kUnit) != 0 ||
          shape.doubled_bytes % (units * kUnit) != 0)
        continue;
      Tiling tiling{&variant, common};
      ConvParams& p = tiling.params;
      cut_tiles(pixels, width, p);
      p.groups = ceil_div(shape.channels, 8 * variant.n_tiles);
      p.pieces = make_divisor(units);
      p.chunk_bytes = units * kUnit;
      p.parts = parts, p.chunk_parts = chunk_parts, p.chunks = parts / chunk_parts;
      p.last_chunk_byte = (p.chunks - 1) * p.chunk_bytes;
      p.bands = variant.threads() / (p.patch_columns.value * units);
      if (p.bands == 0) continue;
      p.band_rows = ceil_div(p.patch_rows, p.bands);
      lay_out_patch(shape, p.stride_y, p);
      p.padding_row = p.patch_rows * p.row_pitch;
      for (int x = 0; x < shape.window.width; ++x) p.list[x] = stored_column(p, x) * p.pixel_pitch;
      add_pipelines(tiling, instruction_of(shape.multiply).asynchronous, gpu, all);
    }
}

}  // namespace saccade::hal::cuda
