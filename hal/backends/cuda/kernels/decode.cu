// Finds the anchors and classes that pass the threshold, and decodes those anchors' boxes alone.

#include "hal/backends/cuda/kernels/detect.h"
#include "hal/backends/cuda/kernels/memory.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

SACCADE_DEVICE bool is_finite(float x) { return fabsf(x) <= 3.402823466e38F; }

/// Calls `visit(index, number)` for this thread's share of an anchor's scores, where a number is above
/// `floor` or not finite. Loads go out in batches, since hardly any number is.
template <class Visit>
SACCADE_DEVICE void screen(const Scorer& scorer, int count, int sharer, bool vectors, float floor,
                           Visit visit) {
  constexpr int kBatch = 5, kStep = 4 * kDecodeSharers;
  for (int first = 4 * sharer; first < count; first += kBatch * kStep) {
    Words<4> numbers[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int at = first + i * kStep;
      if (vectors) {
        numbers[i] = load_global<4>(scorer.numbers + min(at, count - 4));
      } else {
#pragma unroll
        for (int j = 0; j < 4; ++j)
          numbers[i].at[j] = load_global<1>(scorer.numbers + min(at + j, count - 1) * scorer.stride).at[0];
      }
    }
    uint32_t passed = 0;
#pragma unroll
    for (int i = 0; i < 4 * kBatch; ++i) {
      const float number = __uint_as_float(numbers[i / 4].at[i % 4]);
      if (number > floor || !is_finite(number)) passed |= 1U << i;
    }
    for (; passed != 0; passed &= passed - 1) {
      const int i = __ffs(passed) - 1, index = first + i / 4 * kStep + i % 4;
      if (index < count) visit(index, __ldg(scorer.numbers + index * scorer.stride));
    }
  }
}

/// The key of an anchor's score number `i`, or 0 where that makes no candidate.
SACCADE_DEVICE uint64_t key_of(const DecodeParams& p, int index, Anchor anchor, int i, float score) {
  const Candidates& out = p.candidates;
  if (!(score > out.threshold)) return 0;
  const int class_id = class_of(p.level, blockIdx.y, anchor, i, out.classes);
  if (class_id < 0 || (out.class_enabled != nullptr && out.class_enabled[class_id] == 0)) return 0;
  return candidate_key(score, p.level.first_anchor + index, class_id, out.classes);
}

SACCADE_DEVICE void put_key(const Candidates& out, int slot, uint64_t key) {
  if (slot < out.capacity) out.keys[static_cast<int64_t>(blockIdx.y) * out.capacity + slot] = key;
}

/// Each four of `lanes` hold the box's numbers in turn.
SACCADE_DEVICE void put_box(const DecodeParams& p, int index, Anchor anchor, uint32_t lanes, float mine) {
  float numbers[4];
#pragma unroll
  for (int side = 0; side < 4; ++side) numbers[side] = __shfl_sync(lanes, mine, side, 4);
  if (threadIdx.x % 32 == __ffs(lanes) - 1U)
    p.candidates
        .boxes[static_cast<int64_t>(blockIdx.y) * p.candidates.anchors + p.level.first_anchor + index] =
        decode_box(p.level, blockIdx.y, anchor, numbers);
}

/// An anchor's threads share its classes, and then take one side of its box each.
__global__ void __launch_bounds__(kDecodeThreads, 2) decode_by_scores(const DecodeParams p) {
  const Level& level = p.level;
  const int index = blockIdx.x * p.block_anchors + threadIdx.x / kDecodeSharers;
  const int sharer = threadIdx.x % kDecodeSharers, sample = blockIdx.y;
  const Anchor anchor = level.anchor(index);
  Candidates::Tally& tally = p.candidates.tallies[sample];
  await_inputs();
  if (index >= level.anchors() || !p.level.is_live(sample, anchor)) return;

  const Scorer scorer = make_scorer(level, sample, anchor, 1);
  bool found = false;
  screen(scorer, level.scores_each, sharer, p.vectors, p.score_floor, [&](int i, float number) {
    if (!is_finite(number)) tally.overflowed = 1;
    const uint64_t key = key_of(p, index, anchor, i, scorer.of_number(number));
    if (key == 0) return;
    found = true;
    put_key(p.candidates, atomicAdd(&tally.count, 1), key);
  });
  const uint32_t sharers = 0xFU << (threadIdx.x & 28);
  if (__any_sync(sharers, found))
    put_box(p, index, anchor, sharers, box_number(level, sample, anchor, sharer));
}

struct Survivor {
  int index;
  Anchor anchor;
  float objectness;
};

/// A whole warp takes the anchor's classes, and finds room for their keys at once.
SACCADE_DEVICE void decode_survivor(const DecodeParams& p, const Survivor& s) {
  constexpr int kBatch = 3;
  const Level& level = p.level;
  const int lane = threadIdx.x % 32, sample = blockIdx.y;
  const Scorer scorer = make_scorer(level, sample, s.anchor, s.objectness);
  bool found = false;
  for (int first = 0; first < level.scores_each; first += 32 * kBatch) {
    float numbers[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i)
      numbers[i] = __ldg(scorer.numbers + min(first + 32 * i + lane, level.scores_each - 1) * scorer.stride);
    uint64_t keys[kBatch];
    int places[kBatch], count = 0;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int at = first + 32 * i + lane;
      keys[i] = at < level.scores_each ? key_of(p, s.index, s.anchor, at, scorer.of_number(numbers[i])) : 0;
      const uint32_t passed = __ballot_sync(~0U, keys[i] != 0);
      places[i] = count + __popc(passed & ((1U << lane) - 1));
      count += __popc(passed);
    }
    if (count == 0) continue;
    const int slot = lane == 0 ? atomicAdd(&p.candidates.tallies[sample].count, count) : 0;
    if (!found) put_box(p, s.index, s.anchor, ~0U, box_number(level, sample, s.anchor, lane % 4));
    found = true;
    const int first_slot = __shfl_sync(~0U, slot, 0);
#pragma unroll
    for (int i = 0; i < kBatch; ++i)
      if (keys[i] != 0) put_key(p.candidates, first_slot + places[i], keys[i]);
  }
}

/// A thread tests one anchor's objectness, and the block's warps share those that pass.
__global__ void __launch_bounds__(kDecodeThreads, 4) decode_by_objectness(const DecodeParams p) {
  __shared__ Survivor survivors[kDecodeThreads];
  __shared__ int count;
  const Level& level = p.level;
  const int index =
      threadIdx.x * gridDim.x + blockIdx.x;  // an object's anchors are neighbours, so deal them out
  const Anchor anchor = level.anchor(index);
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  await_inputs();

  if (threadIdx.x < p.block_anchors && index < level.anchors() && p.level.is_live(blockIdx.y, anchor)) {
    const float number = __ldg(level.objectness.at(blockIdx.y, anchor));
    if (!is_finite(number)) p.candidates.tallies[blockIdx.y].overflowed = 1;
    const float objectness = number <= p.objectness_floor ? 0 : objectness_of(level, number);
    if (objectness > p.candidates.threshold) survivors[atomicAdd(&count, 1)] = {index, anchor, objectness};
  }
  __syncthreads();
  for (int i = warp_index(); i < count; i += kDecodeThreads / 32) decode_survivor(p, survivors[i]);
}

}  // namespace

Kernel decode_kernel(bool objectness) {
  return reinterpret_cast<Kernel>(objectness ? decode_by_objectness : decode_by_scores);
}

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
