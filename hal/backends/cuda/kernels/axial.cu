// Top-k by radix selection, and reductions by teams of threads.

#include "hal/backends/cuda/kernels/axial.h"
#include "hal/backends/cuda/kernels/memory.cuh"

namespace saccade {
namespace hal {
namespace cuda {
namespace {

constexpr int kDigits = 256;

struct Selection {
  uint64_t kept[SelectParams::kMostKept];
  int histogram[kDigits];
  int digit, above, listed;
};

/// One row. Its elements' keys all differ, and the better an element, the higher its key.
struct Row {
  const TopKKernel& op;
  Cell first;

  SACCADE_DEVICE float value(int index) const {
    return op.input.load(blockIdx.y, advance(first, op.input_step, index));
  }

  SACCADE_DEVICE uint64_t key(int index) const {
    const float merit = top_k_merit(value(index), op.largest);
    const uint32_t bits = merit == 0 ? 0 : __float_as_uint(merit);  // -0 ties with 0
    const uint32_t ordered = bits >> 31 != 0 ? ~bits : bits | 1U << 31;
    return static_cast<uint64_t>(ordered) << 32 | ~static_cast<uint32_t>(index);
  }

  /// Calls `visit` for this thread's keys. Loads go out in batches, so that their latencies overlap.
  template <class Visit>
  SACCADE_DEVICE void for_each_key(Visit visit) const {
    constexpr int kBatch = 4, kStep = SelectParams::kThreads;
#pragma unroll 1
    for (int start = threadIdx.x; start < op.length; start += kBatch * kStep) {
      uint64_t keys[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) keys[i] = key(min(start + i * kStep, op.length - 1));
#pragma unroll
      for (int i = 0; i < kBatch; ++i)
        if (start + i * kStep < op.length) visit(keys[i]);
    }
  }
};

/// One warp finds the digit that holds the `wanted`-th key from the top, and how many keys lie above it.
SACCADE_DEVICE void find_digit(Selection& shared, int wanted) {
  constexpr int kEach = kDigits / 32;
  const int lane = threadIdx.x, top = kDigits - 1 - kEach * lane;
  int own = 0;
#pragma unroll
  for (int i = 0; i < kEach; ++i) own += shared.histogram[top - i];
  int through = own;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const int higher = __shfl_up_sync(~0U, through, distance);
    if (lane >= distance) through += higher;
  }
  int above = through - own, digit = top;
  if (above >= wanted || through < wanted) return;
  while (above + shared.histogram[digit] < wanted) above += shared.histogram[digit--];
  shared.digit = digit;
  shared.above = above;
}

/// A key that just the best `keep` reach, found a byte at a time. Only a tie takes it beyond the first four.
SACCADE_DEVICE uint64_t find_least(const Row& row, Selection& shared) {
  uint64_t least = 0;
  int wanted = row.op.keep;
#pragma unroll 1
  for (int shift = 56;; shift -= 8) {
    if (threadIdx.x < kDigits) shared.histogram[threadIdx.x] = 0;
    __syncthreads();
    row.for_each_key([&](uint64_t key) {
      const uint64_t digit = (key ^ least) >> shift;
      if (digit < kDigits) atomicAdd(shared.histogram + digit, 1);
    });
    __syncthreads();
    if (threadIdx.x < 32) find_digit(shared, wanted);
    __syncthreads();
    least |= static_cast<uint64_t>(shared.digit) << shift;
    wanted -= shared.above;
    if (__syncthreads_or(shared.histogram[shared.digit] == wanted)) return least;
  }
}

__global__ void __launch_bounds__(SelectParams::kThreads, 2) select_top(const SelectParams p) {
  __shared__ Selection shared;
  const TopKKernel& op = p.rows;
  const Position place = op.walk.locate(blockIdx.x);
  const Row row{op, op.input.cell(place)};
  if (threadIdx.x == 0) shared.listed = 0;
  await_inputs();

  const uint64_t least = find_least(row, shared);
  row.for_each_key([&](uint64_t key) {
    if (key >= least) shared.kept[atomicAdd(&shared.listed, 1)] = key;
  });
  __syncthreads();
  for (int own = threadIdx.x; own < op.keep; own += SelectParams::kThreads) {
    const uint64_t key = shared.kept[own];
    const int index = static_cast<int>(~static_cast<uint32_t>(key));
    int rank = 0;
#pragma unroll 8
    for (int other = 0; other < op.keep; ++other) rank += shared.kept[other] > key;
    op.output.store(blockIdx.y, advance(op.output.cell(place), op.output_step, rank), row.value(index));
    op.indices.store(blockIdx.y, advance(op.indices.cell(place), op.indices_step, rank),
                     static_cast<float>(index));
  }
}

SACCADE_DEVICE float combine(ReduceKind kind, float so_far, float x) {
  if (kind == ReduceKind::max) return x > so_far ? x : so_far;
  if (kind == ReduceKind::min) return x < so_far ? x : so_far;
  return so_far + x;
}

/// Of the elements from `start` on, a team apart. Sums are made in runs, as the plain kernel's are.
SACCADE_DEVICE float reduce_share(const TeamReduceParams& p, Cell first, int start) {
  constexpr int kRun = 1024;
  const ReduceKernel& op = p.plain;
  const float none = op.kind == ReduceKind::max ? -INFINITY : op.kind == ReduceKind::min ? INFINITY : 0.F;
  const int count = static_cast<int>(op.count);
  float all = none;
#pragma unroll 1
  for (; start < count; start += kRun * p.team) {
    const int end = min(start + kRun * p.team, count);
    float run = none;
#pragma unroll 4
    for (int i = start; i < end; i += p.team) {
      const float x = op.input.load(blockIdx.y, advance(first, op.reduced_steps.along[0], i));
      run = combine(op.kind, run, op.kind == ReduceKind::sum_of_squares ? x * x : x);
    }
    all = combine(op.kind, all, run);
  }
  return all;
}

__global__ void __launch_bounds__(TeamReduceParams::kThreads, 2) team_reduce(const TeamReduceParams p) {
  __shared__ float shares[TeamReduceParams::kThreads];
  const ReduceKernel& op = p.plain;
  const int thread = threadIdx.x, teams = TeamReduceParams::kThreads / p.team;
  const int member = p.adjacent ? thread % p.team : thread / teams, apart = p.adjacent ? 1 : teams;
  const int output = blockIdx.x * teams + (p.adjacent ? thread / p.team : thread % teams);
  const Position place = op.walk.locate(min(output, p.outputs - 1));
  await_inputs();

  float result = reduce_share(p, op.input.cell(place), member);
  for (int half = p.team / 2; half > 0; half /= 2) {
    if (member >= half && member < 2 * half) shares[thread] = result;
    __syncthreads();
    if (member < half) result = combine(op.kind, result, shares[thread + half * apart]);
  }
  if (member != 0 || output >= p.outputs) return;
  op.output.store(blockIdx.y, op.output.cell(place),
                  op.kind == ReduceKind::mean ? result / static_cast<float>(op.count) : result);
}

}  // namespace

Kernel select_kernel() { return reinterpret_cast<Kernel>(select_top); }
Kernel team_reduce_kernel() { return reinterpret_cast<Kernel>(team_reduce); }

}  // namespace cuda
}  // namespace hal
}  // namespace saccade
