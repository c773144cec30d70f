// Top-k and greedy non-maximum suppression, with exactly the sequential algorithm's result.
//
// Candidates are sorted by score and taken in chunks, one for each thread. The warps find which better ones
// of the chunk overlap each. It is dropped once one of those is kept, and kept once all of those are dropped,
// which settles in a few rounds. The work ends as soon as enough boxes are kept.

#include "hal/backends/cuda/kernels/detect.h"
#include "hal/backends/cuda/kernels/memory.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

constexpr int kThreads = kSuppressThreads, kWarps = kThreads / 32;
constexpr int kSharedKeys = 2048;
constexpr int kClassBuckets = 128;

/// A box and its class, coarsely, so that six comparisons take two subtractions. Each word has two
/// coordinates in whole pixels and the class's low bits, with a spare bit above each to catch its borrow.
struct Outline {
  static constexpr uint32_t kFields = 0xFFFU | 0xFFFU << 13 | 0x1FU << 26, kSpare = ~kFields;
  uint32_t least, negated_most;

  SACCADE_DEVICE static uint32_t word(float x, float y, int class_id) {
    const auto pixel = [](float at) { return static_cast<uint32_t>(clamp(at + 256, 0, 4095)); };
    return pixel(x) | pixel(y) << 13 | (class_id & 0x1FU) << 26;
  }
  SACCADE_DEVICE static Outline of(Corners box, int class_id) {
    return {word(box.x1, box.y1, class_id), kFields - word(box.x2, box.y2, class_id)};
  }
};

struct Chunk {
  alignas(16) Corners boxes[kThreads];
  int classes[kThreads];
  uint32_t members[kWarps][kClassBuckets];  ///< The threads of each warp whose class falls in each bucket.
};

struct Shared {
  /// Of the chunk's boxes, and of the first that were kept before it.
  alignas(16) Outline outlines[kThreads], kept_outlines[kThreads];
  union {
    uint64_t keys[kSharedKeys];  ///< While they are sorted.
    /// For each warp's candidates, and each warp up to that one: which of the latter's would suppress them.
    uint32_t threats[kWarps * (kWarps + 1) / 2][32];
  };
  union {
    Chunk chunk;
    Box survivors[kThreads];  ///< On their way to the host.
  };
  uint32_t kept[kWarps], dropped[kWarps];
  int histogram[256];
  int digit, above;
};

/// Calls `visit(key)` for every candidate of the sample, straight from the head.
template <class Visit>
__device__ void rescan(const SuppressParams& p, Visit visit) {
  const Candidates& c = p.candidates;
  for (const SparseLevel* level = p.levels; level < p.levels + p.level_count; ++level)
    for (int index = threadIdx.x; index < level->anchors(); index += kThreads) {
      const Anchor anchor = level->anchor(index);
      if (!level->is_live(blockIdx.x, anchor)) continue;
      const bool has_objectness = level->objectness.data != nullptr;
      const float objectness =
          has_objectness ? objectness_of(*level, *level->objectness.at(blockIdx.x, anchor)) : 1;
      if (has_objectness && !(objectness > c.threshold)) continue;
      const Scorer scorer = make_scorer(*level, blockIdx.x, anchor, objectness);
      for (int i = 0; i < level->scores_each; ++i) {
        const float score = scorer(i);
        const int class_id = class_of(*level, blockIdx.x, anchor, i, c.classes);
        if (score > c.threshold && class_id >= 0 &&
            (c.class_enabled == nullptr || c.class_enabled[class_id] != 0))
          visit(candidate_key(score, level->first_anchor + index, class_id, c.classes));
      }
    }
}

/// When candidates overran their list, which ones it holds depends on timing. This refills it with the best,
/// finding the least of their keys a byte at a time.
SACCADE_DEVICE void select_best(const SuppressParams& p, Shared& shared, uint64_t* keys) {
  uint64_t least = 0;
  int wanted = p.candidates.capacity;
#pragma unroll 1
  for (int shift = 56; shift >= -8; shift -= 8) {  // the last pass gathers them
    if (threadIdx.x < 256) shared.histogram[threadIdx.x] = 0;
    __syncthreads();
    rescan(p, [&](uint64_t key) {
      if (shift < 0) {
        if (key >= least) keys[atomicAdd(shared.histogram, 1)] = key;
      } else if ((key ^ least) >> shift < 256) {
        atomicAdd(shared.histogram + (key >> shift & 255), 1);
      }
    });
    __syncthreads();
    if (shift < 0) break;
    if (threadIdx.x == 0) {
      int digit = 255, above = 0;
      while (digit > 0 && above + shared.histogram[digit] < wanted) above += shared.histogram[digit--];
      shared.digit = digit, shared.above = above;
    }
    __syncthreads();
    least |= static_cast<uint64_t>(shared.digit) << shift;
    wanted -= shared.above;
  }
}

/// Bitonic, by falling key. `size` is a power of two.
SACCADE_DEVICE void sort(uint64_t* keys, int size) {
  for (int run = 2; run <= size; run *= 2)
    for (int gap = run / 2; gap > 0; gap /= 2) {
#pragma unroll 1
      for (int pair = threadIdx.x; pair < size / 2; pair += kThreads) {
        const int low = 2 * pair - (pair & (gap - 1));
        const uint64_t a = keys[low], b = keys[low + gap];
        if ((a < b) == ((low & run) == 0)) keys[low] = b, keys[low + gap] = a;
      }
      // A warp's 32 pairs are 64 neighbouring keys while gaps are short, and no other warp touches those.
      if (gap > 32 || (gap == 1 && (run >= 64 || run == size)))
        __syncthreads();
      else
        __syncwarp();
    }
}

/// For at most one key a thread; the others have 0. Each warp sorts its own in registers, and a key's place
/// is then the number of better ones in all the warps.
SACCADE_DEVICE void sort_few(uint64_t key, int count, Shared& shared) {
  const int lane = threadIdx.x % 32;
  const bool needed = static_cast<int>(warp_index()) * 32 < count;
  uint64_t* runs = shared.keys + kThreads;
  if (needed) {
#pragma unroll
    for (int run = 2; run <= 32; run *= 2)
#pragma unroll
      for (int gap = run / 2; gap > 0; gap /= 2) {
        const uint64_t other = __shfl_xor_sync(~0U, key, gap);
        if ((other > key) == (((lane & gap) == 0) == ((lane & run) == 0))) key = other;
      }
  }
  runs[threadIdx.x] = key;
  __syncthreads();
  constexpr int kAtOnce = 4;
  int place = 0;
#pragma unroll 1
  for (const uint64_t* first = runs; first < runs + count && needed; first += 32 * kAtOnce) {
    int better[kAtOnce] = {};
#pragma unroll
    for (int step = 16; step > 0; step /= 2)
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) better[i] += first[32 * i + better[i] + step - 1] > key ? step : 0;
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) place += better[i] + (first[32 * i + better[i]] > key);
  }
  if (key != 0) shared.keys[place] = key;
  __syncthreads();
}

/// One of the chunk's candidates.
struct Contender {
  const SuppressParams& p;
  Shared& shared;
  const Box* kept;
  int index;
  Corners box;
  int class_id;

  SACCADE_DEVICE bool loses_to(Corners better, int its_class, float limit) const {
    return (p.rule.across_classes || its_class == class_id) &&
           overlaps(better, box, limit, p.rule.distance_power);
  }

  SACCADE_DEVICE bool loses_to(const Box& better, float limit) const {
    return loses_to({better.x1, better.y1, better.x2, better.y2}, better.class_id, limit);
  }

  /// Against the first `count` boxes that were kept, each of which has lowered the limit for its class.
  SACCADE_DEVICE bool loses_at_falling_limit(int count) const {
    float limit = p.rule.iou;
    for (int i = 0; i < count && limit > 0.5F; ++i)
      if (kept[i].class_id == class_id) limit *= p.rule.eta;
    bool loses = false;
#pragma unroll 1
    for (int i = 0; i < count; ++i) loses |= loses_to(kept[i], limit);
    return loses;
  }

  /// Against the first `count` boxes that were kept.
  SACCADE_DEVICE bool loses_to_kept(int count) const {
    bool loses = false;
#pragma unroll 1
    for (int first = 0; first < count; first += 32) {
      uint32_t near = count - first >= 32 ? ~0U : (1U << (count - first)) - 1;
      if (first < kThreads) near &= neighbours(shared.kept_outlines + first);
#pragma unroll 1
      for (; near != 0 && !loses; near &= near - 1)
        loses = loses_to(kept[first + __ffs(near) - 1], p.rule.iou);
    }
    return loses;
  }

  /// The better threads of a warp that may be of this one's class.
  SACCADE_DEVICE uint32_t rivals(int warp, bool any_class) const {
    const int ahead = index - 32 * warp;
    const uint32_t better = ahead >= 32 ? ~0U : ahead <= 0 ? 0U : (1U << ahead) - 1;
    return any_class ? better : better & shared.chunk.members[warp][class_id % kClassBuckets];
  }

  SACCADE_DEVICE int rank_in_class() const {
    int rank = 0;
    for (int warp = 0; warp < kWarps; ++warp)
      for (uint32_t left = rivals(warp, false); left != 0; left &= left - 1)
        rank += shared.chunk.classes[32 * warp + __ffs(left) - 1] == class_id;
    return rank;
  }

  SACCADE_DEVICE Outline outline(Corners corners) const {
    return Outline::of(corners, p.rule.across_classes ? 0 : class_id);
  }

  /// Those of 32 boxes that may overlap this one by more than the limit. Such a box covers that share of this
  /// one's width and of its height; a little less is asked, to allow for rounding.
  SACCADE_DEVICE uint32_t neighbours(const Outline* others) const {
    const float share = 0.99F * p.rule.iou, width = share * (box.x2 - box.x1),
                height = share * (box.y2 - box.y1);
    const Outline bounds = outline({__fsub_ru(box.x2, width), __fsub_ru(box.y2, height),
                                    __fadd_rd(box.x1, width), __fadd_rd(box.y1, height)});
    const uint32_t least = bounds.least | Outline::kSpare,
                   negated_most = bounds.negated_most | Outline::kSpare;
    uint32_t mask = 0;
#pragma unroll
    for (int pair = 0; pair < 16; ++pair) {
      const uint4 two = reinterpret_cast<const uint4*>(others)[pair];
      if ((~((least - two.x) & (negated_most - two.y)) & Outline::kSpare) == 0) mask |= 1U << 2 * pair;
      if ((~((least - two.z) & (negated_most - two.w)) & Outline::kSpare) == 0) mask |= 2U << 2 * pair;
    }
    return mask;
  }

  /// The better ones of a warp's that overlap it. A whole warp calls this together.
  SACCADE_DEVICE uint32_t threats_in(int warp, bool alive) const {
    uint32_t threats = alive ? rivals(warp, p.rule.across_classes) : 0;
    if (__any_sync(~0U, __popc(threats) > 1)) threats &= neighbours(shared.outlines + 32 * warp);
#pragma unroll 1
    for (uint32_t left = threats; left != 0; left &= left - 1) {
      const int other = 32 * warp + __ffs(left) - 1;
      if (!loses_to(shared.chunk.boxes[other], shared.chunk.classes[other], p.rule.iou))
        threats ^= left & -left;
    }
    return threats;
  }
};

/// Fills `threats`, for a chunk of `count` whose live ones are in `shared.kept`. A later warp's candidates
/// have more rivals, so the pairs of warps are dealt out among all.
SACCADE_DEVICE void find_threats(const SuppressParams& p, Shared& shared, int count) {
  const int lane = threadIdx.x % 32;
  int pair = warp_index(), own = 0, other = pair;
#pragma unroll 1
  for (;; pair += kWarps, other += kWarps) {
    while (other > own) other -= ++own;
    if (32 * own >= count) return;
    const int index = 32 * own + lane;
    const Contender one{p, shared, nullptr, index, shared.chunk.boxes[index], shared.chunk.classes[index]};
    shared.threats[pair][lane] = one.threats_in(other, (shared.kept[own] >> lane & 1) != 0);
  }
}

/// Whether this thread's candidate survives the better ones of its chunk. All threads call this together.
SACCADE_DEVICE bool settle(const SuppressParams& p, Shared& shared, int count, bool alive) {
  const int own = warp_index(), lane = threadIdx.x % 32, warps = 32 * own < count ? own + 1 : 0;
  const uint32_t living = __ballot_sync(~0U, alive);
  if (lane == 0) shared.kept[own] = living;
  __syncthreads();
  find_threats(p, shared, count);
  __syncthreads();
  const uint32_t(*threats)[32] = shared.threats + own * (own + 1) / 2;
  uint32_t open = 0;
#pragma unroll 4
  for (int warp = 0; warp < warps; ++warp) open |= threats[warp][lane];
  do {
    const uint32_t safe = __ballot_sync(~0U, alive && open == 0), gone = __ballot_sync(~0U, !alive);
    if (lane == 0) shared.kept[own] = safe, shared.dropped[own] = gone;
    __syncthreads();
    open = 0;
#pragma unroll 4
    for (int warp = 0; warp < warps; ++warp) {
      if ((threats[warp][lane] & shared.kept[warp]) != 0) alive = false;
      open |= threats[warp][lane] & ~shared.dropped[warp];
    }
  } while (__syncthreads_or(alive && open != 0));
  return alive;
}

__global__ void __launch_bounds__(kThreads, 2) suppress(const SuppressParams p) {
  await_inputs();
  __shared__ Shared shared;
  const Candidates& c = p.candidates;
  const int64_t sample = blockIdx.x;
  const int thread = threadIdx.x;
  uint64_t* keys = c.keys + sample * c.capacity;
  const uint64_t first_key = thread < c.capacity ? keys[thread] : 0;  // without waiting for the count
  const Candidates::Tally tally = c.tallies[sample];
  if (tally.count > c.capacity) select_best(p, shared, keys);

  const int listed = min(tally.count, c.capacity), size = listed > 1 ? 1 << (32 - __clz(listed - 1)) : 1;
  if (size <= kThreads) {
    sort_few(thread >= listed ? 0 : listed == tally.count ? first_key : keys[thread], listed, shared);
    keys = shared.keys;
  } else if (size <= kSharedKeys) {
    for (int i = thread; i < size; i += kThreads) shared.keys[i] = i < listed ? keys[i] : 0;
    __syncthreads();
    sort(shared.keys, size);
    for (int i = thread; i < listed; i += kThreads) keys[i] = shared.keys[i];
    __syncthreads();
  } else {
    for (int i = listed + thread; i < size; i += kThreads) keys[i] = 0;
    __syncthreads();
    sort(keys, size);
  }

  const int count = min(listed, p.rule.max_candidates), most = p.rule.max_detections;
  const bool limit_classes = p.rule.class_top_k > 0 && count > p.rule.class_top_k;
  int* seen = p.seen + sample * c.classes;
  for (int i = thread; limit_classes && i < c.classes; i += kThreads) seen[i] = 0;
  Box* kept = p.kept + sample * most;
  auto* header = reinterpret_cast<ResultHeader*>(p.results.at(blockIdx.x));
  Box* results = reinterpret_cast<Box*>(header + 1);
  int total = 0;
  for (int first = 0; first < count && total < most; first += kThreads) {
    const bool present = first + thread < count;
    const uint64_t key = keys[present ? first + thread : 0];
    const int anchor = static_cast<int>(key_position(key) / c.classes);
    const Contender me{p,
                       shared,
                       kept,
                       thread,
                       c.boxes[sample * c.anchors + anchor],
                       static_cast<int>(key_position(key) % c.classes)};
    for (int i = thread; i < kWarps * kClassBuckets; i += kThreads)
      shared.chunk.members[i / kClassBuckets][i % kClassBuckets] = 0;
    __syncthreads();
    shared.chunk.boxes[thread] = me.box, shared.chunk.classes[thread] = me.class_id;
    shared.outlines[thread] = me.outline(me.box);
    if (present) atomicOr(&shared.chunk.members[thread / 32][me.class_id % kClassBuckets], 1U << thread % 32);
    __syncthreads();

    bool alive = present;
    if (limit_classes) {
      alive = alive && seen[me.class_id] + me.rank_in_class() < p.rule.class_top_k;
      __syncthreads();
      if (present) atomicAdd(seen + me.class_id, 1);
    }
    const Box mine{me.box.x1, me.box.y1, me.box.x2, me.box.y2, key_score(key), me.class_id, anchor};
    if (p.rule.enabled && p.rule.eta != 1) {  // each box moves the limit for the next, so they take turns
      for (int turn = 0; turn < min(kThreads, count - first) && total < most; ++turn) {
        const bool keep = thread == turn && alive && !me.loses_at_falling_limit(total);
        if (keep) kept[total] = results[total] = mine;
        total += __syncthreads_or(keep);
      }
      continue;
    }
    if (p.rule.enabled)
      alive = settle(p, shared, min(kThreads, count - first), alive && !me.loses_to_kept(total));

    const uint32_t survivors = __ballot_sync(~0U, alive);
    if (thread % 32 == 0) shared.kept[thread / 32] = survivors;
    __syncthreads();
    const int before = total;
    int place = total + __popc(survivors & ((1U << thread % 32) - 1));
    for (int warp = 0; warp < kWarps; ++warp) {
      place += warp < thread / 32 ? __popc(shared.kept[warp]) : 0;
      total += __popc(shared.kept[warp]);
    }
    if (alive && place < most) kept[place] = shared.survivors[place - before] = mine;
    if (alive && place < kThreads) shared.kept_outlines[place] = shared.outlines[thread];
    total = min(total, most);
    __syncthreads();
    // They cross to the host in whole lines.
    for (int i = thread; i < (total - before) * static_cast<int>(sizeof(Box) / 4); i += kThreads)
      reinterpret_cast<int*>(results + before)[i] = reinterpret_cast<const int*>(shared.survivors)[i];
    __syncthreads();
  }

  if (thread == 0)
    header->boxes = total, header->candidates = tally.count, header->overflowed = tally.overflowed;
  __syncthreads();
  if (thread != 0) return;
  c.tallies[sample] = {0, 0};
  __threadfence_system();
  *static_cast<volatile int*>(&header->done) = 1;
}

}  // namespace

Kernel suppress_kernel() { return reinterpret_cast<Kernel>(suppress); }

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
