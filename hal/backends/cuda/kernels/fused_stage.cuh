// One stage of the fused kernel: its items, and what becomes of their sums.
#pragma once

#include "hal/backends/cuda/kernels/epilogue.cuh"
#include "hal/backends/cuda/kernels/fused_sums.cuh"

namespace saccade {
namespace hal {
namespace cuda {

struct Block {
  const FusedParams& p;
  char* shared;
  int image, lane, warp, warps;

  SACCADE_DEVICE char& live(int cell) const { return shared[kLiveFlagsAt + cell]; }
  SACCADE_DEVICE int& live_count() const { return *reinterpret_cast<int*>(shared + kLiveCountAt); }
  SACCADE_DEVICE uint16_t* live_list(int cells) const {
    return reinterpret_cast<uint16_t*>(shared + live_list_at(cells));
  }

  /// Waits for all that has been copied or computed so far. Warps may do so in different places.
  template <class Copy>
  SACCADE_DEVICE static void meet() {
    Copy::commit();
    Copy::wait(0);
    asm volatile("bar.sync 0;" ::: "memory");
  }
};

/// The part of a stage's area that is in the image, and is no other tile's.
class OwnedPixels {
 public:
  SACCADE_DEVICE OwnedPixels(const Block& block, const FusedStage& s) : area(s.area) {
    if (s.stored_units == 0 && s.epilogue.type == Type::i8) return;
    const int top = blockIdx.y * area.step_y, left = blockIdx.x * area.step_x;
    rows = max(0, min(area.step_y, static_cast<int>(area.height) - top));
    columns = max(0, min(area.step_x, static_cast<int>(area.width) - left));
    corner = (block.image * area.height + top) * area.width + left;
  }

  /// A cell's number in the batch; or -1.
  SACCADE_DEVICE int pixel_of(int cell, int y) const {
    const unsigned own_y = y - area.top, own_x = cell - y * area.columns - area.left;
    return (own_y < rows) & (own_x < columns) ? static_cast<int>(corner + own_y * area.width + own_x) : -1;
  }

 private:
  const Area& area;
  unsigned rows = 0, columns = 0, corner = 0;
};

/// Finishes the slabs of one group of 8 * N channels. `Offset` sums are those of ResidentSum.
template <class Mul, int N, FusedKind Kind, bool Offset>
class SlabEpilogue {
 public:
  static constexpr int kRows = slab_pixels(N == 2) / 8, kCount = 2 * N, kWords = kCount / 4;
  using Sums = int[kRows][kCount];

  SACCADE_DEVICE SlabEpilogue(const Block& own_block, const FusedStage& stage)
      : block(own_block), s(stage), owned(own_block, stage) {
    const Area& area = s.area;
    top = blockIdx.y * area.step_y - area.top, left = blockIdx.x * area.step_x - area.left;
    pads =
        s.padded && (min(top, left) < 0 || top + area.rows > area.height || left + area.columns > area.width);
  }

  SACCADE_DEVICE void load(int own_group) {
    group = own_group;
    const Values values = make_values();
#pragma unroll
    for (int i = 0; i < kHeld * kWords; ++i)
      numbers[i / kWords][i % kWords] = values.four_numbers(i / kWords, i % kWords * 4);
  }

  SACCADE_DEVICE bool gives_logits() const {
    return Kind == FusedKind::logits || (Kind != FusedKind::silu && s.epilogue.type == Type::f32);
  }

  /// The stage before must have ended.
  SACCADE_DEVICE CellList wanted_cells(bool gate) const {
    if (!gives_logits() || gate || block.p.live == nullptr) return {s.cells, nullptr};
    return {block.live_count(), block.live_list(s.cells)};
  }

  /// A gate marks the live cells, and says whether this thread found one. Its filters fill its groups, since
  /// the host repeats one.
  SACCADE_DEVICE bool finish_logits(const Sums& sums, CellList cells, int first_place, bool gate) const {
    const Values values = scaled(sums, false);
    bool found = false;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const int place = cell_of(first_place, r), cell = cells.at(place);
      const int pixel = place < cells.count ? owned.pixel_of(cell, row_of(s, cell)) : -1;
      if (gate) {
        float best = values.v[r][0];
#pragma unroll
        for (int c = 1; c < kCount; ++c) best = fmaxf(best, values.v[r][c]);
        if (best > block.p.floor && pixel >= 0) block.live(cell) = 1, found = true;
      } else if (pixel >= 0) {
        Runs<kCount, 4>::each([&](auto start, auto /*length*/) {
          const int first = values.channel(decltype(start)::value, 4);
          store_floats(displace(s.epilogue.output, pixel) + 4 * first,
                       values.template pack<4, decltype(start)::value, 4>(r), s.epilogue.channels - first);
        });
      }
    }
    return found;
  }

  /// Whether its codes only go to shared memory, as they are.
  SACCADE_DEVICE bool is_plain() const {
    return !pads && s.stored_units == 0 && s.residual.at < 0 && !gives_logits();
  }

  template <bool Plain = false>
  SACCADE_DEVICE void finish_codes(const Sums& sums, int first_cell) const {
    Values values = scaled(sums, Kind != FusedKind::any);
    if (Kind != FusedKind::any)
      values.map([](float half) { return silu_for_codes(half); });
    else
      values.activate();
    const int first = values.channel(0, kCount);
    const bool present = first < s.epilogue.channels;
    int cells[kRows], y[kRows];
#pragma unroll
    for (int r = 0; r < kRows; ++r) cells[r] = cell_of(first_cell, r), y[r] = row_of(s, cells[r]);
    if (!Plain && s.residual.at >= 0) {
      uint32_t codes[kRows][kWords];
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const int at = s.residual.of(cells[r], y[r]) + first;
        const Words<kWords> words =
            load_words<kWords>(block.shared + (present & (cells[r] < s.cells) ? at : s.residual.at));
#pragma unroll
        for (int w = 0; w < kWords; ++w) codes[r][w] = words.at[w];
      }
      values.add_codes(codes);
    }
    Words<kWords> words[kRows];
    if (rounds_by_conversion(Mul::kSm) && (Kind != FusedKind::any || s.epilogue.converts))
      encode(values, words, true);
    else
      encode(values, words, false);

    if (!Plain && s.stored_units != 0) {
      const Pixels to{anew(s.epilogue.output.data + first), s.epilogue.output.stride};
      const unsigned end = present && (s.stored_units >> first / kUnit & 1) != 0 ? kAnyPixel : 0;
#pragma unroll
      for (int r = 0; r < kRows; ++r) store_pixel(to, owned.pixel_of(cells[r], y[r]), words[r], end);
    }
    if (!Plain && s.output.at < 0) return;
    if (!Plain && pads) {
      const Words<kWords> padding = load_global<kWords>(s.padding + first);
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        const unsigned row = top + y[r], column = left + cells[r] - y[r] * s.area.columns;
        if ((row >= s.area.height) | (column >= s.area.width)) words[r] = padding;
      }
    }
    const SharedCells to{s.output.at + first, s.output.pitch, s.output.gap};
    const int end = present ? s.cells : 0;
#pragma unroll
    for (int r = 0; r < kRows; ++r)
      if (cells[r] < end) *reinterpret_cast<Words<kWords>*>(block.shared + to.of(cells[r], y[r])) = words[r];
  }

 private:
  using Values = ThreadEpilogue<kRows, kCount, 4, true>;
  static constexpr int kHeld = Epilogue::residual_scale;  ///< The rows of numbers that stay in registers.

  SACCADE_DEVICE int cell_of(int first_cell, int r) const {
    return first_cell + 8 * r + Mul::group(block.lane);
  }

  SACCADE_DEVICE Values make_values() const {
    const int quad = Mul::quad(block.lane);
    return {s.epilogue,
            s.epilogue.numbers + static_cast<unsigned>(group * Epilogue::kRows * 8 * N + 4 * quad), 8 * N,
            group * 8 * N, quad};
  }

  SACCADE_DEVICE void encode(const Values& values, Words<kWords> (&words)[kRows], bool converts) const {
#pragma unroll
    for (int w = 0; w < kWords; ++w)
#pragma unroll
      for (int r = 0; r < kRows; ++r)
        words[r].at[w] = encode_four(&values.v[r][4 * w], numbers[Epilogue::gain][w],
                                     numbers[Epilogue::offset][w], converts);
  }

  /// For SiLU, the host has taken the sums' offset out of the bias.
  SACCADE_DEVICE Values scaled(const Sums& sums, bool silu) const {
    Values values = make_values();
#pragma unroll
    for (int i = 0; i < kRows * kCount; ++i) {
      const int c = i % kCount, sum = sums[i / kCount][c];
      const auto number = [&](int row) { return __uint_as_float(numbers[row][c / 4].at[c % 4]); };
      const float x = !Offset ? static_cast<float>(sum)
                      : silu  ? __int_as_float(sum)
                              : __int_as_float(sum) - kRoundingMagic;
      values.v[i / kCount][c] = fmaf(x, number(Epilogue::multiplier), number(Epilogue::bias));
    }
    return values;
  }

  const Block& block;
  const FusedStage& s;
  OwnedPixels owned;
  int top, left;  ///< Of the area, in the image.
  bool pads;
  int group;
  Words<4> numbers[kHeld][kWords];
};

/// Its cells are counted by their places in a CellList.
struct Item {
  int group, first_cell;

  SACCADE_DEVICE Item(const FusedStage& s, int index) {
    const int slice = s.groups.divide(index);
    group = index - slice * s.groups.value;
    first_cell = slice * s.span;
  }

  SACCADE_DEVICE int end_cell(const FusedStage& s, CellList cells) const {
    return min(first_cell + s.span, cells.count);
  }
};

/// A warp loads its first item's constants before it waits for the stage before.
template <class Mul, int N, FusedKind Kind>
SACCADE_DEVICE bool run_resident(const Block& block, const FusedStage& s, bool gate) {
  using Slabs = SlabEpilogue<Mul, N, Kind, true>;
  constexpr int kSlab = slab_pixels(N == 2);
  Slabs slabs(block, s);
  bool found = false;
  int index = block.warp;
#pragma unroll 1
  do {
    const Item item(s, index);
    const SumSource<Mul, N> source{s, block.shared, block.lane, item.group};
    const ResidentSum<Mul, N> sum(source);
    slabs.load(item.group);
    if (anew(index) == block.warp) Block::meet<typename Mul::Copy>();
    const CellList cells = slabs.wanted_cells(gate);
    const int end = item.end_cell(s, cells);
    int cell = item.first_cell;
    typename Slabs::Sums sums;
    // Depthwise layers have a loop of their own, with no branches.
    if (N == 2 && Kind != FusedKind::any && s.steps > 2 && !s.narrow && slabs.is_plain()) {
#pragma unroll 1
      for (; cell < end; cell += kSlab) {
        sum.template take<resident_steps(N == 2)>(sums, {s.cells, nullptr}, cell);
        slabs.template finish_codes<true>(sums, cell);
      }
    }
#pragma unroll 1
    for (; cell < end; cell += kSlab) {
      sum.multiply(sums, cells, cell);
      if (slabs.gives_logits())
        found |= slabs.finish_logits(sums, cells, cell, gate);
      else
        slabs.finish_codes(sums, cell);
    }
    index += block.warps;
  } while (index < s.items);
  return found;
}

template <class Mul, int N, FusedKind Kind>
SACCADE_DEVICE bool run_streamed(const Block& block, const FusedStage& s, bool gate) {
  using Slabs = SlabEpilogue<Mul, N, Kind, false>;
  constexpr int kSlab = slab_pixels(N == 2), kSlabs = kStreamedPixels / kSlab, kRows = kStreamedPixels / 8;
  bool found = false;
  Block::meet<typename Mul::Copy>();
#pragma unroll 1
  for (int index = block.warp; index < s.items; index += block.warps) {
    const Item item(s, index);
    Slabs slabs(block, s);
    const CellList wanted = slabs.wanted_cells(gate);
    const int end = item.end_cell(s, wanted), cells = end - item.first_cell;
    if (slabs.gives_logits() && cells <= 0) break;
    const SumSource<Mul, N> source{s, block.shared, block.lane, item.group};
    int sums[kRows][2 * N] = {};
    constexpr int kUnits = Mul::Operands::kUnits, kEntries = N == 4 ? 1 : kUnits;
    if (kEntries < kUnits && !s.paired && cells <= 32)
      stream_sum<Mul, 2, kUnits>(sums, source, wanted, item.first_cell);
    else if (kEntries < kUnits && !s.paired)
      stream_sum<Mul, 4, kUnits>(sums, source, wanted, item.first_cell);
    else if (N == 4 && cells <= 16)
      stream_sum<Mul, 1, kEntries>(sums, source, wanted, item.first_cell);
    else if (cells <= 32)
      stream_sum<Mul, 2, kEntries>(sums, source, wanted, item.first_cell);
    else if (N == 4 && cells <= 48)
      stream_sum<Mul, 3, kEntries>(sums, source, wanted, item.first_cell);
    else
      stream_sum<Mul, 4, kEntries>(sums, source, wanted, item.first_cell);
    slabs.load(item.group);

    // The slabs shift past one or two copies of the code.
    const auto take_slab = [&](typename Slabs::Sums& slab) {
#pragma unroll
      for (int i = 0; i < kRows * 2 * N; ++i) {
        const int r = i / (2 * N), c = i % (2 * N);
        if (r < Slabs::kRows) slab[r][c] = sums[r][c];
        if (r + Slabs::kRows < kRows) sums[r][c] = sums[r + Slabs::kRows][c];
      }
    };
    typename Slabs::Sums slab;
    if (slabs.gives_logits()) {
#pragma unroll 1
      for (int cell = item.first_cell; cell < end; cell += kSlab)
        take_slab(slab), found |= slabs.finish_logits(slab, wanted, cell, gate);
      continue;
    }
#pragma unroll(Kind == FusedKind::silu && N == 4 ? 2 : 1)
    for (int i = 0; i < kSlabs; ++i) {
      if (i * kSlab >= cells) break;
      take_slab(slab), slabs.finish_codes(slab, item.first_cell + i * kSlab);
    }
  }
  return found;
}

/// Says whether this thread found a live cell.
template <class Mul, FusedKind Kind>
SACCADE_DEVICE bool run_stage(const Block& block, const FusedStage& s, bool gate) {
  if (s.steps <= resident_steps(s.thin))
    return s.thin ? run_resident<Mul, 2, Kind>(block, s, gate) : run_resident<Mul, 4, Kind>(block, s, gate);
  return s.thin ? run_streamed<Mul, 2, Kind>(block, s, gate) : run_streamed<Mul, 4, Kind>(block, s, gate);
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
