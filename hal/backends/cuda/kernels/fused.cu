// Several INT8 convolutions in one kernel, with the tensors between them in shared memory.
//
// A block owns one tile of the last output. It loads the area of each input that the tile depends on, and
// then computes the area of each layer in turn, halo included. The layers are data, so one kernel serves a
// depthwise layer with its pointwise one, a layer with a 1x1 tail, a whole bottleneck, and a head's box
// branch.
//
// A depthwise layer is a dense one with diagonal weights, in which each 16 channels read only their own.

#include "hal/backends/cuda/kernels/epilogue.cuh"
#include "hal/backends/cuda/kernels/fused.h"
#include "hal/backends/cuda/kernels/multiply.cuh"

namespace saccade {
namespace hal {
namespace cuda {

/// In place of a pixel's number: one that another tile owns, and one that is not in the image.
constexpr int kHaloPixel = -1, kOutsidePixel = -2;

/// `Mma::run` on 16 channels, whose operands are `b`.
template <class Mma, class CopyMethod>
struct PairsOfTiles {
  using Copy = CopyMethod;
  static constexpr int kSm = Mma::kSm;

  template <int Width>
  SACCADE_DEVICE static void run(int (&top)[Width], int (&bottom)[Width], int n, const uint32_t (&a)[4],
                                 const Words<4>& b) {
    Mma::run(top[n], top[n + 1], bottom[n], bottom[n + 1], a, b.at[0], b.at[1]);
    Mma::run(top[n + 2], top[n + 3], bottom[n + 2], bottom[n + 3], a, b.at[2], b.at[3]);
  }
};

struct WmmaPairs {
  using Copy = PlainCopy;
  static constexpr int kSm = Wmma::kSm;

  template <int Width>
  SACCADE_DEVICE static void run(int (&top)[Width], int (&bottom)[Width], int n, const uint32_t (&a)[4],
                                 const Words<4>& b) {
    Wmma::run(top, bottom, n, a[0], a[1], b.at[0], b.at[2]);
    Wmma::run(top, bottom, n, a[2], a[3], b.at[1], b.at[3]);
  }
};

/// The bytes that an entry of a stage's offsets stands for.
SACCADE_DEVICE int offset_bytes(const FusedStage& s, uint32_t entry) {
  return entry + (entry >> kOffsetRowShift) * (s.tap_row_pitch - (1 << kOffsetRowShift));
}

/// Loads a step's pixels a word at a time: for narrow pixels, and where there is no `ldmatrix`.
template <int M>
struct WordOperands {
  using Entry = Words<2>;
  const char* rows[2 * M];

  SACCADE_DEVICE WordOperands(const char* shared, const int (&places)[(M + 1) / 2], int lane) {
#pragma unroll
    for (int r = 0; r < 2 * M; ++r)
      rows[r] = shared + __shfl_sync(~0U, places[r / 4], r % 4 * 8 + MmaLanes::group(lane));
  }
  SACCADE_DEVICE static int first_entry(int lane) { return 2 * MmaLanes::quad(lane); }
  SACCADE_DEVICE static Entry entry(const int* at) { return load_global<2>(at); }
  SACCADE_DEVICE void load(const FusedStage& s, Entry entry, uint32_t (&a)[M][4]) const {
    const int offsets[] = {offset_bytes(s, entry.at[0]), offset_bytes(s, entry.at[1])};
#pragma unroll
    for (int i = 0; i < 4 * M; ++i)
      a[i / 4][i % 4] = load_words<1>(rows[i / 4 * 2 + i % 2] + offsets[i / 2 % 2]).at[0];
  }
};

#if SACCADE_SM >= 75
template <int M>
struct MatrixOperands {
  using Entry = Words<1>;
  uint32_t rows[M];

  SACCADE_DEVICE MatrixOperands(const char* shared, const int (&places)[(M + 1) / 2], int lane) {
#pragma unroll
    for (int m = 0; m < M; ++m)
      rows[m] = shared_address(shared) + __shfl_sync(~0U, places[m / 2], m % 2 * 16 + (lane & 15));
  }
  SACCADE_DEVICE static int first_entry(int lane) { return lane >> 4; }
  SACCADE_DEVICE static Entry entry(const int* at) { return load_global<1>(at); }
  SACCADE_DEVICE void load(const FusedStage& s, Entry entry, uint32_t (&a)[M][4]) const {
    const int offset = offset_bytes(s, entry.at[0]);
#pragma unroll
    for (int m = 0; m < M; ++m) MatrixLoads<Imma8816, PlainCopy>::load_matrices(a[m], rows[m] + offset);
  }
};
#else
template <int M>
using MatrixOperands = WordOperands<M>;
#endif

/// What the warps of a block have in common.
struct Block {
  const FusedParams& p;
  char* shared;
  int image, lane;

  /// The tile's live cells follow the scratch bytes.
  SACCADE_DEVICE char& live(int cell) const { return shared[kScratchBytes + cell]; }

  /// The number in the batch of an area's pixel.
  SACCADE_DEVICE int pixel_of(const Area& area, int y, int x) const {
    const unsigned own_y = y - area.top, own_x = x - area.left;
    const unsigned row = blockIdx.y * area.step_y + own_y, column = blockIdx.x * area.step_x + own_x;
    const bool owned = (own_y < area.step_y) & (own_x < area.step_x);
    const int pixel =
        owned ? static_cast<int>((image * area.height + row) * area.width + column) : kHaloPixel;
    return (row < area.height) & (column < area.width) ? pixel : kOutsidePixel;
  }
};

/// One warp's 16 * M pixels x 8 * N channels of a stage. Each lane finds one pixel of every 32.
template <class Mul, int M, int N>
class Item {
 public:
  SACCADE_DEVICE Item(const Block& own_block, const FusedStage& stage, int item)
      : block(own_block), s(stage) {
    const int set = s.groups.divide(item);
    group = item - set * s.groups.value;
#pragma unroll
    for (int i = 0; i < kSets; ++i) {
      // The lanes past the area's end repeat its last pixel, so that nothing need test for them.
      cell[i] = min(set * 16 * M + 32 * i + block.lane % (16 * M), s.area.rows * s.area.columns - 1);
      y[i] = s.columns.divide(cell[i]);
      x[i] = cell[i] - y[i] * s.columns.value;
      pixel[i] = block.pixel_of(s.area, y[i], x[i]);
    }
  }

  SACCADE_DEVICE void run(bool gate) {
    const bool last_layer = s.epilogue.type == Type::f32;
    if (last_layer && !gate && !keep_live()) return;
    int sums[kRows][kCount] = {};
    if (Mul::kSm < 75 || s.narrow)
      multiply<WordOperands<M>>(sums);
    else
      multiply<MatrixOperands<M>>(sums);

    const int quad = MmaLanes::quad(block.lane);
    Values values{s.epilogue, s.epilogue.numbers + group * Epilogue::kRows * 8 * N + quad * kCount, 8 * N,
                  group * 8 * N, quad};
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      values.pixel[r] = of_row(pixel, r);
#pragma unroll
      for (int c = 0; c < kCount; ++c) values.v[r][c] = static_cast<float>(sums[r][c]);
    }
    values.scale();
    if (gate)
      mark_live(values);
    else if (last_layer)
      values.template store<4>();
    else
      finish_codes(values);
  }

 private:
  static constexpr int kSets = (M + 1) / 2, kRows = 2 * M, kCount = 2 * N, kWords = kCount / 4;
  using Values = ThreadEpilogue<kRows, kCount, 4, true>;

  /// What the lane that found this thread's row `r` has.
  SACCADE_DEVICE int of_row(const int (&found)[kSets], int r) const {
    return __shfl_sync(~0U, found[r / 4], r % 4 * 8 + MmaLanes::group(block.lane));
  }

  SACCADE_DEVICE void find_places(const SharedPixels& pixels, int (&places)[kSets]) const {
#pragma unroll
    for (int i = 0; i < kSets; ++i) places[i] = pixels.of(y[i], x[i]);
  }

  /// Drops the cells that are not live, and says whether the warp has any left.
  SACCADE_DEVICE bool keep_live() {
    bool any = false;
#pragma unroll
    for (int i = 0; i < kSets; ++i) {
      if (block.p.live != nullptr && block.live(cell[i]) == 0) pixel[i] = kHaloPixel;
      any |= pixel[i] >= 0;
    }
    return __any_sync(~0U, any);
  }

  /// Each step's weights and offsets are asked for during the step before.
  template <class Operands>
  SACCADE_DEVICE void multiply(int (&sums)[kRows][kCount]) const {
    constexpr int kPairBytes = 32 * kUnit, kStepBytes = N / 2 * kPairBytes, kStepEntries = 8;
    int places[kSets];
    find_places(s.input, places);
    const Operands operands(block.shared + group * s.group_bytes, places, block.lane);
    const char* weights =
        s.weights + static_cast<unsigned>(group * s.steps * kStepBytes + block.lane * kUnit);
    const int* offsets = s.offsets + Operands::first_entry(block.lane);
    struct Step {
      typename Operands::Entry entry;
      Words<4> b[N / 2];
    };
    const auto fetch = [&](Step& step, int ahead) {
      step.entry = Operands::entry(offsets + ahead * kStepEntries);
#pragma unroll
      for (int n = 0; n < N / 2; ++n)
        step.b[n] = load_global<4>(weights + ahead * kStepBytes + n * kPairBytes);
    };
    const auto add = [&](const Step& step) {
      uint32_t a[M][4];
      operands.load(s, step.entry, a);
#pragma unroll
      for (int m = 0; m < M; ++m)
#pragma unroll
        for (int n = 0; n < N / 2; ++n) Mul::run(sums[2 * m], sums[2 * m + 1], 4 * n, a[m], step.b[n]);
    };
    Step even, odd;
    fetch(even, 0);
    fetch(odd, 1);
    add(even);  // outside the loop, the sums need not be cleared first
    int left = s.steps - 1;
#pragma unroll 1
    for (; left >= 2; left -= 2, weights += 2 * kStepBytes, offsets += 2 * kStepEntries) {
      fetch(even, 2);
      add(odd);
      fetch(odd, 3);
      add(even);
    }
    if (left != 0) add(odd);
  }

  /// A gate's filters fill its groups, since the host repeats one.
  SACCADE_DEVICE void mark_live(const Values& values) const {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      float best = values.v[r][0];
#pragma unroll
      for (int c = 1; c < kCount; ++c) best = fmaxf(best, values.v[r][c]);
      const int own = of_row(cell, r);
      if (best > block.p.floor && values.pixel[r] >= 0) block.live(own) = 1;
    }
  }

  SACCADE_DEVICE void finish_codes(Values& values) const {
    const int first = values.channel(0, kCount);
    const bool present = first < s.epilogue.channels, residual = s.residual.at >= 0;
    int places[kSets];
    values.activate();
    if (residual) {
      uint32_t codes[kRows][kWords];
      find_places(s.residual, places);
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const Words<kWords> words =
            load_words<kWords>(block.shared + of_row(places, r) + (present ? first : 0));
#pragma unroll
        for (int w = 0; w < kWords; ++w) codes[r][w] = words.at[w];
      }
      values.add_codes(codes);
    }
    values.quantise();
    Words<kWords> words[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) words[r] = values.template pack<1, 0, kWords>(r);

    if (present && (s.stored_units >> first / kUnit & 1) != 0) {
      const Pixels to{anew(s.epilogue.output.data + first), s.epilogue.output.stride};
#pragma unroll
      for (int r = 0; r < kRows; ++r) store_pixel(to, values.pixel[r], words[r]);
    }
    if (s.output.at < 0) return;
    const Words<kWords> padding = load_global<kWords>(s.padding + first);
    find_places(s.output, places);
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      auto* to = reinterpret_cast<Words<kWords>*>(block.shared + first + of_row(places, r));
#pragma unroll
      for (int w = 0; w < kWords; ++w)
        words[r].at[w] = values.pixel[r] == kOutsidePixel ? padding.at[w] : words[r].at[w];
      if (present) *to = words[r];
    }
  }

  const Block& block;
  const FusedStage& s;
  int group;
  int cell[kSets], y[kSets], x[kSets];  ///< In the area.
  int pixel[kSets];
};

template <class Copy>
SACCADE_DEVICE void copy_area(const Block& block, const FusedLoad& load) {
  constexpr int kBatch = 4;
  const Area& area = load.area;
  const int top = blockIdx.y * area.step_y - area.top, left = blockIdx.x * area.step_x - area.left;
#pragma unroll 1
  for (int index = threadIdx.x; index < load.row_units.value * load.bands; index += blockDim.x) {
    const int band = load.row_units.divide(index), unit = index - band * load.row_units.value;
    const int x = load.units.divide(unit), piece = (unit - x * load.units.value) * kUnit;
    const unsigned column = left + x;
    Gathering g{
        displace(load.from.data + piece, block.image * area.height * area.width + column, load.from.stride),
        area.width * load.from.stride,
        column < area.width ? area.height : 0,
        load.padding + piece,
        block.shared + load.to.of(band, x) + piece,
        load.bands * load.to.row_pitch,
        kUnit};
#pragma unroll 1
    for (int y = band; y < area.rows; y += kBatch * load.bands, g.to += kBatch * g.step) {
      int rows[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int row = y + i * load.bands;
        rows[i] = row < area.rows ? max(top + row, kPaddingRow) : kUnusedRow;
      }
      Copy::template gather<false, true>(rows, g);
    }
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

/// Tells decoding which of the tile's cells are live, and says whether any is.
SACCADE_DEVICE bool publish_live(const Block& block) {
  const FusedStage& gate = block.p.stages[0];
  int any = 0;
#pragma unroll 1
  for (int cell = threadIdx.x; cell < gate.area.rows * gate.area.columns; cell += blockDim.x) {
    const int y = gate.columns.divide(cell),
              pixel = block.pixel_of(gate.area, y, cell - y * gate.columns.value);
    if (pixel >= 0) block.p.live[pixel] = block.live(cell);
    any |= block.live(cell);
  }
  return __syncthreads_or(any) != 0;
}

template <class Mul, int Size>
SACCADE_DEVICE void run_stages(const FusedParams& p, std::true_type /*available*/) {
  using Copy = typename Mul::Copy;
  const int image = p.backwards ? gridDim.z - 1 - blockIdx.z : blockIdx.z;
  const Block block{p, dynamic_shared(), image, lane_index()};
  const int warp = warp_index(), warps = blockDim.x / 32;
  const bool gated = p.live != nullptr;
  if ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x < p.first_blocks)
    warm_up<Copy>(block.shared, p.constants, p.early_bytes);
#pragma unroll 1
  for (int cell = threadIdx.x; gated && cell < p.stages[0].area.rows * p.stages[0].area.columns;
       cell += blockDim.x)
    block.live(cell) = 0;
  await_inputs();

  int loaded = 0;
#pragma unroll 1
  for (int stage = 0; stage < p.stage_count; ++stage) {
    const bool gate = gated && stage == 0;
    if (gated && stage == 1) {
      __syncthreads();
      if (!publish_live(block)) return;
      warm_up<Copy>(block.shared, p.constants + p.early_bytes, p.bytes - p.early_bytes);
    }
#pragma unroll 1
    for (const int end = gate ? 1 : p.load_count; loaded < end; ++loaded)
      copy_area<Copy>(block, p.loads[loaded]);
    Copy::commit();
    Copy::wait(0);
    __syncthreads();
    const FusedStage& s = p.stages[stage];
    if (s.thin) {
#pragma unroll 1
      for (int item = warp; item < s.items; item += warps) Item<Mul, 2 * Size, 2>(block, s, item).run(gate);
    } else {
#pragma unroll 1
      for (int item = warp; item < s.items; item += warps) Item<Mul, Size, 4>(block, s, item).run(gate);
    }
  }
}

template <class Mul, int Size>
SACCADE_DEVICE void run_stages(const FusedParams&, std::false_type /*available*/) {}

/// Empty on an architecture that lacks the instruction, where the planner never chooses it.
template <class Mul, int Size>
__global__ void __launch_bounds__(fused_threads(Size), fused_blocks(Size)) fused(const FusedParams p) {
  run_stages<Mul, Size>(p, std::integral_constant<bool, (SACCADE_SM >= Mul::kSm)>());
}

template <class Mul>
Kernel of_size(int item_size) {
  return reinterpret_cast<Kernel>(item_size == 1   ? fused<Mul, 1>
                                  : item_size == 2 ? fused<Mul, 2>
                                                   : fused<Mul, 4>);
}

Kernel fused_kernel(Multiply multiply, int item_size) {
  switch (multiply) {
    case Multiply::int8_m16n8k32: return of_size<PairsOfTiles<Imma16832, AsyncCopy>>(item_size);
    case Multiply::int8_m8n8k16: return of_size<PairsOfTiles<Imma8816, PlainCopy>>(item_size);
    case Multiply::int8_wmma: return of_size<WmmaPairs>(item_size);
    default: return nullptr;
  }
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
