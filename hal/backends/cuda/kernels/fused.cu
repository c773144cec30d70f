// Several INT8 convolutions in one kernel, with the tensors between them in shared memory.
//
// A block owns one tile of the last output. It loads the area of each input that the tile depends on, and
// then computes the area of each layer in turn, halo included. The layers are data, so one kernel serves a
// depthwise layer with its pointwise one, a layer with a 1x1 tail, a whole bottleneck, and a head's box
// branch.
//
// A depthwise layer is a dense one with diagonal weights, in which each 16 channels read only their own.

#include "hal/backends/cuda/kernels/fused_stage.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// Copies one unit of a column of pixels, in every `bands`-th row.
template <class Copy>
SACCADE_DEVICE void copy_strand(const Block& block, const FusedLoad& load, int strand) {
  const Area& area = load.area;
  const int band = load.row_units.divide(strand), unit = strand - band * load.row_units.value;
  const int x = load.units.divide(unit), piece = (unit - x * load.units.value) * kUnit;
  const int top = blockIdx.y * area.step_y - area.top, end = band < load.bands ? top + area.rows : top;
  const unsigned column = static_cast<int>(blockIdx.x * area.step_x - area.left + x) >> load.doubling;
  Gathering g{
      displace(load.from.data + piece, block.image * area.height * area.width + column, load.from.stride),
      area.width * load.from.stride,
      column < area.width ? area.height : 0,
      load.padding + piece,
      block.shared + load.to.of(band, x) + piece,
      load.bands * load.to.row_pitch,
      kUnit};
  g.from = anew(g.from), g.padding = anew(g.padding);
  const int bands = load.bands, doubling = load.doubling;
#pragma unroll 1
  for (int row = top + band; row < end; g.to += kCopiedAtOnce * g.step) {
    int rows[kCopiedAtOnce];
#pragma unroll
    for (int& next : rows) next = row < end ? max(row >> doubling, kPaddingRow) : kUnusedRow, row += bands;
    Copy::template gather<false, true>(rows, g);
  }
}

/// The loads have warps of their own, so that a thread seldom has to find its place in more than one.
template <class Copy>
SACCADE_DEVICE void copy_areas(const Block& block, int first, int end) {
#pragma unroll 1
  for (int load = first; load < end; ++load) {
    const WarpRange range = block.p.load_warps[load];
#pragma unroll 1
    for (int warp = (block.warp - range.first) & (block.warps - 1); warp < range.count; warp += block.warps)
      copy_strand<Copy>(block, block.p.loads[load], 32 * warp + block.lane);
  }
}

template <int Count>
SACCADE_DEVICE void touch(PlainCopy /*method*/, const char* const (&words)[Count], char* scratch) {
  uint32_t all = 0;
#pragma unroll
  for (const char* word : words) all |= load_global<1>(word).at[0];
  *reinterpret_cast<uint32_t*>(scratch) = all;
}

#if SACCADE_SM >= 80
template <int Count>
SACCADE_DEVICE void touch(AsyncCopy /*method*/, const char* const (&words)[Count], char* scratch) {
#pragma unroll
  for (const char* word : words)
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(scratch)), "l"(word));
}
#endif

/// Brings constants into L1, by copying a word of each sector to a scratch place.
template <class Copy>
SACCADE_DEVICE void warm_up(char* scratch, const char* first, int bytes) {
  constexpr int kSector = 32, kBatch = 4;
#pragma unroll 1
  for (int start = 0; start < bytes; start += kBatch * blockDim.x * kSector) {
    const char* words[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i)
      words[i] =
          first + min(start + static_cast<int>(i * blockDim.x + threadIdx.x) * kSector, bytes - kSector);
    touch(Copy{}, words, scratch + 4 * (threadIdx.x % 32));
  }
}

/// Tells decoding which of the tile's cells are live, and lists them for the stages that give logits.
SACCADE_DEVICE void publish_live(const Block& block) {
  const FusedStage& gate = block.p.stages[0];
  const OwnedPixels owned(block, gate);
#pragma unroll 1
  for (int cell = threadIdx.x; cell < gate.cells; cell += blockDim.x) {
    const int pixel = owned.pixel_of(cell, row_of(gate, cell));
    if (pixel >= 0) block.p.live[pixel] = block.live(cell);
    if (block.live(cell) != 0)
      block.live_list(gate.cells)[atomicAdd(&block.live_count(), 1)] = static_cast<uint16_t>(cell);
  }
}

template <class Mul, FusedKind Kind>
SACCADE_DEVICE void run_stages(const FusedParams& p, std::true_type /*available*/) {
  using Copy = typename Mul::Copy;
  const int image = p.backwards ? gridDim.z - 1 - blockIdx.z : blockIdx.z;
  const Block block{p,
                    dynamic_shared(),
                    image,
                    lane_index(),
                    static_cast<int>(warp_index()),
                    static_cast<int>(blockDim.x / 32)};
  const bool gated = Kind != FusedKind::silu && p.live != nullptr;
  if ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x < p.first_blocks)
    warm_up<Copy>(block.shared, p.constants, p.early_bytes);
  await_inputs();

#pragma unroll 1
  for (int stage = 0; stage < p.stage_count; ++stage) {
    const bool gate = gated && stage == 0;
    if (stage <= (gated ? 1 : 0)) copy_areas<Copy>(block, stage, gate ? 1 : p.load_count);
    if (stage == 0) prefetch(p.ahead);
    const FusedStage& s = p.stages[stage];
#pragma unroll 1
    for (int cell = threadIdx.x; gate && cell < s.cells; cell += blockDim.x) block.live(cell) = 0;
    if (gate && threadIdx.x == 0) block.live_count() = 0;
    bool found = false;
    if (block.warp >= s.items)
      Block::meet<Copy>();
    else
      found = run_stage<Mul, Kind>(block, s, gate);
    if (!gate) continue;
    const bool any = __syncthreads_or(found) != 0;
    publish_live(block);
    if (!any) return;
    warm_up<Copy>(block.shared, p.constants + p.early_bytes, p.bytes - p.early_bytes);
  }
}

template <class Mul, FusedKind Kind>
SACCADE_DEVICE void run_stages(const FusedParams&, std::false_type /*available*/) {}

/// Empty on an architecture that lacks the instruction, where the planner never chooses it.
template <class Mul, FusedKind Kind>
__global__ void __launch_bounds__(kFusedThreads, 1) fused(const FusedParams p) {
  run_stages<Mul, Kind>(p, std::integral_constant<bool, (SACCADE_SM >= Mul::kSm)>());
}

template <class Mul>
Kernel of_kind(FusedKind kind) {
  void (*const kernels[])(FusedParams) = {fused<Mul, FusedKind::silu>, fused<Mul, FusedKind::logits>,
                                          fused<Mul, FusedKind::silu_and_logits>, fused<Mul, FusedKind::any>};
  return reinterpret_cast<Kernel>(kernels[static_cast<int>(kind)]);
}

Kernel fused_kernel(Multiply multiply, FusedKind kind) {
  switch (multiply) {
    case Multiply::int8_m16n8k32: return of_kind<PairsOfTiles<Imma16832, AsyncCopy>>(kind);
    case Multiply::int8_m8n8k16: return of_kind<PairsOfTiles<Imma8816, PlainCopy>>(kind);
    case Multiply::int8_wmma: return of_kind<WmmaPairs>(kind);
    default: return nullptr;
  }
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
