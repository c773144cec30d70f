#include "hal/backends/cuda/tiling.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>

#include "hal/backends/cuda/lean_tiling.h"

namespace saccade::hal::cuda {
namespace {

int element_bytes(const ConvShape& shape) { return instruction_of(shape.multiply).element_bytes; }
int pixels_in_unit(const ConvShape& shape) { return shape.narrow ? kUnit / (4 * element_bytes(shape)) : 1; }
bool is_bits(const ConvShape& shape) { return shape.multiply >= Multiply::bits_m16n8k256; }

/// Differing bits are counted in whatever a unit holds, so a 1-bit sum cannot be evened out with a spare one.
/// The lean 3x3 kernels take units in pairs too, and are worth a spare one from five on.
int channel_units(const ConvShape& shape) {
  const int units = ceil_div(shape.channel_bytes, kUnit);
  const bool lean = (shape.multiply == Multiply::int8_m16n8k32 || shape.multiply == Multiply::int8_wmma) &&
                    shape.usual && shape.window.height == 3 && units >= 5;
  return is_bits(shape) || lean ? units + units % 2 : units;
}

/// Input pixels for each output pixel.
int stride_x(const ConvShape& shape) { return shape.window.stride_x * shape.pool_size(); }

/// What follows from the shape alone.
ConvParams describe(const ConvShape& shape) {
  const Window& w = shape.window;
  const int unit_pixels = pixels_in_unit(shape);
  const bool column = w.height == 1 && w.width == 1 && w.stride_y == 1 && w.stride_x == 1 && w.pad_top == 0 &&
                      w.pad_left == 0 && shape.output_height == shape.height &&
                      shape.output_width == shape.width && !shape.narrow && !shape.pooled;
  const int input_height = column ? shape.samples * shape.height * shape.width : shape.height;
  const int height = column ? input_height : shape.output_height;
  ConvParams p{};
  p.column = column;
  p.samples = column ? 1 : shape.samples;
  p.height = input_height, p.width = column ? 1 : shape.width / unit_pixels;
  p.channel_bytes = shape.narrow ? kUnit : shape.channel_bytes;
  p.narrow_bytes = shape.narrow ? shape.channel_bytes : 0;
  p.pad_top = w.pad_top, p.pad_left = ceil_div(w.pad_left, unit_pixels);
  p.lead = p.pad_left * kUnit - w.pad_left * (kUnit / unit_pixels);

  p.output_height = make_divisor(height);
  p.output_rows = p.samples * height;
  p.output_width = column ? 1 : shape.output_width;
  p.output_bytes = size_of(shape.type);
  p.stride_y = w.stride_y * shape.pool_size();
  p.reach_y = (w.height - 1) * w.dilation_y + shape.pool_size();
  // One image's padding below is the next one's above.
  p.tall_rows = make_divisor(std::max(
      {input_height + w.pad_top, (height - 1) * p.stride_y + p.reach_y - w.pad_top, height * p.stride_y}));
  p.image_gap = p.tall_rows.value - height * p.stride_y;

  // Columns that no tap reads are left out of the patch.
  p.column_step = !shape.narrow && (w.width == 1 || w.dilation_x % w.stride_x == 0) ? w.stride_x : 1;
  p.dilation_x = w.dilation_x / p.column_step, p.dilation_y = w.dilation_y;
  p.window_width = make_divisor(shape.window_units());
  p.taps = make_divisor(shape.window_units() * w.height);
  p.weight_units = shape.sum_units();
  p.paired = shape.paired();
  return p;
}

/// Sets the tile's size, and returns the most rows that its patch can have.
int cut_tiles(const ConvShape& shape, int pixels, int width, ConvParams& p) {
  const int unit_pixels = pixels_in_unit(shape);
  p.tile_width.value = width;
  p.tile_height = std::min(pixels / width, p.output_rows);
  p.tile_columns = width * stride_x(shape) / unit_pixels;
  p.tiles_across.value = ceil_div(p.output_width, width);
  p.tiles = p.tiles_across.value * ceil_div(p.output_rows, p.tile_height);
  const int last_start =
      p.lead * unit_pixels / kUnit + (width - 1) * stride_x(shape) / p.column_step + shape.pool_size() - 1;
  p.patch_columns.value = ceil_div(last_start, unit_pixels) + (p.window_width.value - 1) * p.dilation_x + 1;
  const int height = p.output_height.value;
  const int seams =
      height % p.tile_height == 0 ? 0 : std::min(shape.samples - 1, ceil_div(p.tile_height - 1, height));
  return (p.tile_height - 1) * p.stride_y + p.reach_y + seams * p.image_gap;
}

/// The width that wastes least on empty rows of the product and on the patch's border; and the one that does
/// when the border hardly counts, as in a layer with many channels, if that is another.
std::set<int> good_widths(const ConvShape& shape, int pixels, ConvParams p) {
  const int step = pixels_in_unit(shape);  // a tile of narrow pixels begins with a unit
  std::set<int> widths;
  for (const double border : {1.0, 0.1}) {
    std::pair<double, int> best{std::numeric_limits<double>::max(), step};
    for (int width = step; width <= std::min(pixels, p.output_width + step - 1); width += step) {
      const int rows = cut_tiles(shape, pixels, width, p);
      const double sums = pixels * (shape.pooled ? 4 : 1) * (width % 8 == 0 ? 8.0 : 8.1);
      best = std::min(best, {p.tiles * (sums + border * rows * (p.patch_columns.value + 2.0)), width});
    }
    widths.insert(best.second);
  }
  return widths;
}

/// Cuts the patch into the bands that take a thread the fewest instructions to copy.
void cut_bands(int rows, int threads, ConvParams& p) {
  constexpr int kStrandCost = 3;  // in rows
  const int across = p.patch_columns.value * p.pieces.value;
  if (p.column) {
    p.bands = threads / across, p.band_rows = 0, p.strands = across * p.bands, p.warp_rows = 0;
    return;
  }
  std::pair<std::int64_t, int> best{std::numeric_limits<std::int64_t>::max(), 2};
  for (int each = 2; each <= rows + 1; each += 2) {
    const std::int64_t turns = ceil_div(std::int64_t{across} * ceil_div(rows, each), std::int64_t{threads});
    best = std::min(best, {turns * (each + kStrandCost), each});
    if (turns == 1) break;
  }
  p.band_rows = best.second, p.bands = ceil_div(rows, p.band_rows);
  p.strands = across * p.bands, p.warp_rows = ceil_div(p.bands * p.band_rows, 32) * 32;
}

/// False when the offsets must be listed, and cannot be.
bool list_offsets(const ConvVariant& variant, ConvParams& p) {
  p.listed = p.paired && p.chunk_steps <= kListLength &&
             takes_list(variant.warps_k, variant.m_tiles, variant.n_tiles);
  const int count = p.narrow_bytes != 0 ? 2 * p.chunk_steps : p.listed ? p.chunk_steps : 0;
  for (int i = 0; i < count && i < kListLength; ++i) p.list[i] = unit_offset(p, p.listed ? 2 * i : i);
  return count <= kListLength;
}

/// Shared memory and the grid. False when a block does not fit.
bool fit(Tiling& tiling, const Gpu& gpu, bool persistent) {
  ConvParams& p = tiling.params;
  const ConvVariant& v = *tiling.variant;
  const int items = persistent ? p.stages : p.chunks * ceil_div(p.tiles, kMaxGridRows);
  const std::int64_t patch_bytes = std::int64_t{p.patch_rows} * p.row_pitch;
  const std::int64_t weight_bytes = std::int64_t{2} * p.chunk_steps * v.channels() * kUnit;
  const int slots = std::min(p.stages, items);
  const int weight_slots = p.resident ? p.chunks : slots;
  p.offsets_at = Epilogue::kRows * v.channels() * 4;
  p.strands_at = p.offsets_at + ceil_div(2 * (p.chunk_steps + v.warps_k) * 4, 128) * 128;
  p.rows_at = p.strands_at + ceil_div(p.strands, 32) * 32 * static_cast<int>(sizeof(Strand));
  p.sums_at = p.rows_at + p.warp_rows * (v.threads() / 32) * 4;
  const int weights_at = p.sums_at + (v.warps_k - 1) * v.pixels() * v.channels() * 4;
  if (weights_at + weight_slots * weight_bytes + slots * patch_bytes > gpu.shared_per_block) return false;
  p.weight_slots = make_ring(weights_at, weight_slots, static_cast<int>(weight_bytes));
  p.group_bytes = p.weight_slots.step / v.warps_n;
  p.patches = make_ring(p.weight_slots.last + p.weight_slots.step, slots, static_cast<int>(patch_bytes));
  tiling.shared = p.patches.last + p.patches.step;

  return tiling.spread(gpu, persistent);
}

/// Adds each depth of pipeline, with a block for each tile and with blocks that take one tile after another.
void add_pipelines(Tiling tiling, bool asynchronous, const Gpu& gpu, std::vector<Tiling>& all) {
  ConvParams& p = tiling.params;
  for (const bool persistent : {false, true})
    for (const bool resident : {false, true}) {
      int previous = 0;
      for (const int stages : {1, 2, 3, 4}) {
        if (asynchronous == (stages == 1)) continue;
        const bool too_deep = !persistent && previous > p.chunks;
        previous = stages;
        if (too_deep || (resident ? !persistent : persistent && p.chunks <= stages)) continue;
        p.stages = stages, p.resident = resident;
        if (!fit(tiling, gpu, persistent)) continue;
        // Without asynchronous copies, only another block can hide a block's waits.
        if (!asynchronous && persistent && (!resident || tiling.blocks_at_once < 2)) continue;
        all.push_back(tiling);
      }
    }
}

void add_chunkings(const ConvShape& shape, Tiling tiling, const Gpu& gpu, std::vector<Tiling>& all) {
  ConvParams& p = tiling.params;
  const ConvVariant& variant = *tiling.variant;
  const int units = channel_units(shape), taps = p.taps.value;
  // A chunk must be whole steps, unless it is the only one.
  for (int chunk = 2; chunk <= kMostChunkUnits && chunk / 2 < units + (units == 1 ? 1 : 0); chunk *= 2) {
    p.pieces = make_divisor(std::min(chunk, units));
    p.chunks = ceil_div(units, p.pieces.value);
    p.chunk_bytes = p.pieces.value * kUnit, p.last_chunk_byte = (p.chunks - 1) * p.chunk_bytes;
    p.chunk_steps = ceil_div(p.pieces.value * taps, 2);
    p.last_steps = p.weight_units / 2 - (p.chunks - 1) * p.chunk_steps;
    if (p.chunks > 1 && p.chunk_steps < 2 * variant.warps_k && p.pieces.value < 4 * variant.warps_k) continue;
    lay_out_patch(shape, stride_x(shape) / p.column_step, p);
    if (std::int64_t{p.patch_rows} * p.row_pitch > gpu.shared_per_block || !list_offsets(variant, p))
      continue;
    cut_bands(p.patch_rows, variant.threads(), p);
    add_pipelines(tiling, instruction_of(shape.multiply).asynchronous, gpu, all);
  }
}

}  // namespace

const Instruction& instruction_of(Multiply multiply) {
  static const Instruction instructions[] = {
      {"mma.m16n8k32.s8", 1, true, true, 1.6,
       joined({int8_m16n8k32_large_kernels(), int8_m16n8k32_small_kernels(), int8_m16n8k32_lean_3x3_kernels(),
               int8_m16n8k32_lean_1x1_kernels(), int8_m16n8k32_lean_small_kernels(),
               int8_m16n8k32_lean_short_kernels(), int8_m16n8k32_lean_logits_kernels(),
               int8_m16n8k32_lean_tailed_kernels()})},
      {"mma.m8n8k16.s8", 1, false, true, 4, turing_kernels(Multiply::int8_m8n8k16)},
      {"wmma.m16n16k16.s8", 1, false, true, 4,
       joined({xavier_kernels(Multiply::int8_wmma), int8_wmma_lean_kernels()})},
      {"dp4a", 1, false, false, 16, scalar_kernels(Multiply::int8_dp4a)},
      {"mma.m16n8k16.f16", 2, true, true, 1.6, fp16_m16n8k16_kernels()},
      {"mma.m16n8k8.f16", 2, false, true, 4, turing_kernels(Multiply::fp16_m16n8k8)},
      {"mma.m8n8k4.f16", 2, false, true, 4, xavier_kernels(Multiply::fp16_m8n8k4)},
      {"fma.f16x2", 2, false, false, 9, scalar_kernels(Multiply::fp16_half2)},
      {"fma.f32", 4, false, false, 9, scalar_kernels(Multiply::fp32_fma)},
      {"mma.m16n8k256.b1", 1, true, true, 3.2, bit_kernels(Multiply::bits_m16n8k256)},
      {"mma.m8n8k128.b1", 1, false, true, 4, bit_kernels(Multiply::bits_m8n8k128)},
      {"popc", 1, false, false, 64, bit_kernels(Multiply::bits_popcount)},
  };
  return instructions[static_cast<int>(multiply)];
}

void lay_out_patch(const ConvShape& shape, int columns_each, ConvParams& p) {
  const int pitch = p.pieces.value | 1;
  p.odd_columns =
      columns_each == 2 && !shape.pooled && !shape.narrow ? ceil_div(p.patch_columns.value, 2) : 0;
  const int tile_pitch = p.odd_columns != 0 ? pitch : pitch * columns_each;
  int row_pitch = p.patch_columns.value * pitch;
  for (int extra = 0; extra < 8 && p.tile_width.value % 8 != 0 && !shape.narrow; ++extra) {
    if (((row_pitch + extra) * p.stride_y - p.tile_width.value * tile_pitch) % 8 != 0) continue;
    row_pitch += extra;
    break;
  }
  const int unit = kUnit / pixels_in_unit(shape);
  p.pixel_pitch = pitch * kUnit, p.tile_pitch = tile_pitch * unit, p.row_pitch = row_pitch * kUnit;
  p.pool_pitch = shape.pooled ? pitch * unit : 0;
}

int resident_blocks(const Gpu& gpu, int threads, int shared, int by_registers) {
  const int reserved = gpu.sm >= 80 ? 1024 : 0;  // the driver's own, in each block
  return std::max(1, std::min({by_registers, gpu.shared_per_multiprocessor / (shared + reserved),
                               gpu.threads_per_multiprocessor / threads}));
}

int ConvShape::window_units() const { return ceil_div(window.width, pixels_in_unit(*this)); }

bool ConvShape::paired() const { return channel_units(*this) % 2 == 0; }

int ConvShape::sum_units() const {
  return ceil_div(channel_units(*this) * window.height * window_units(), 2) * 2;
}

std::string ConvShape::key() const {
  const Window& w = window;
  return fmt::format(
      "{} n{} {}x{}x{}{} k{}x{} s{}x{} p{}x{} d{}x{} {}x{}x{}{} t{} r{:d} a{}{}{}",
      instruction_of(multiply).name, samples, height, width, channel_bytes, narrow ? "n" : "", w.height,
      w.width, w.stride_y, w.stride_x, w.pad_top, w.pad_left, w.dilation_y, w.dilation_x, output_height,
      output_width, channels,
      keeps_unpooled ? "pu"
      : pooled       ? "p"
                     : "",
      size_of(type), residual, static_cast<int>(activation),
      doubled_bytes > 0 ? fmt::format(" u{}", doubled_bytes) : "",
      tail_channels > 0 ? fmt::format(" {}{}", only_tail_stored ? ">" : "+", tail_channels) : "");
}

std::string Tiling::name() const {
  const ConvVariant& v = *variant;
  return fmt::format("{}{}x{}_w{}x{}x{}_c{}x{}_t{}{}{}",
                     v.lean == LeanSum::none ? ""
                     : v.tailed              ? "tailed_"
                                             : "lean_",
                     v.pixels(), v.channels(), v.warps_m, v.warps_n, v.warps_k, params.chunk_bytes,
                     params.stages, params.tile_width.value,
                     static_cast<int>(grid.y) < params.tiles ? "_p" : "", params.resident ? "r" : "");
}

bool Tiling::spread(const Gpu& gpu, bool persistent) {
  blocks_at_once = resident_blocks(gpu, variant->threads(), shared, variant->blocks);
  const int across = ceil_div(params.groups, variant->warps_n), places = gpu.multiprocessors * blocks_at_once;
  const int down = persistent ? std::max(1, places / across) : params.tiles;
  grid = dim3(across, std::min(down, kMaxGridRows));
  params.brief = std::int64_t{across} * params.tiles <= places;
  return !persistent || down < params.tiles;
}

void Tiling::give_way() {
  constexpr int kMostTiles = 2;
  grid.y = std::clamp(ceil_div(params.tiles, kMostTiles), static_cast<int>(grid.y), kMaxGridRows);
}

Launch Tiling::launch() const {
  const Kernel kernel =
      takes_half(params.epilogue.activation.kind) ? variant->smooth_kernel : variant->kernel;
  return make_launch(kernel, grid, variant->threads(), params, shared);
}

std::vector<Tiling> tilings(const ConvShape& shape, const Gpu& gpu, int n_tiles) {
  const Instruction& instruction = instruction_of(shape.multiply);
  const Window& w = shape.window;
  std::vector<Tiling> all;
  constexpr std::int64_t kFar = 4096;  // beyond this a patch cannot fit, and its size could overflow
  if (std::max({std::int64_t{w.height} * w.dilation_y, std::int64_t{w.width} * w.dilation_x,
                std::int64_t{w.pad_top}}) > kFar ||
      std::max(w.stride_y, w.stride_x) > 64 || std::int64_t{w.height} * w.width > kFar)
    return all;
  const ConvParams common = describe(shape);
  for (const ConvVariant& variant : instruction.variants) {
    if (n_tiles != 0 && variant.n_tiles != n_tiles) continue;
    if (variant.lean != LeanSum::none) {
      add_lean_tilings(shape, variant, gpu, all);
      continue;
    }
    if (shape.doubled_bytes > 0 || shape.keeps_unpooled || shape.tail_channels > 0 ||
        (shape.pooled && variant.m_tiles % 2 != 0) ||
        (shape.narrow && !takes_narrow(variant.warps_k, variant.n_tiles)))
      continue;
    const int pixels = variant.pixels() / (shape.pooled ? 4 : 1);
    for (const int width : good_widths(shape, pixels, common)) {
      Tiling tiling{&variant, common};
      ConvParams& p = tiling.params;
      p.patch_rows = cut_tiles(shape, pixels, width, p);
      for (Divisor* divisor : {&p.tile_width, &p.tiles_across, &p.patch_columns})
        *divisor = make_divisor(divisor->value);
      p.groups = ceil_div(shape.channels, 8 * variant.n_tiles);
      add_chunkings(shape, tiling, gpu, all);
    }
  }
  return all;
}

}  // namespace saccade::hal::cuda
