// Decoding and suppression. Each level is decoded as soon as it is ready, beside the rest of the network.
#include <algorithm>

#include "hal/backends/cuda/kernels/detect.h"
#include "hal/backends/cuda/kernels/plain.h"
#include "hal/backends/cuda/task.h"
#include "hal/lower/extras.h"
#include "hal/lower/gated_head.h"
#include "hal/program/bound_head.h"

namespace saccade::hal::cuda {
namespace {

DecodeParams decode_params(const SparseLevel& level, const Candidates& candidates) {
  const HeadTensor& scores = level.scores;
  const bool aligned = reinterpret_cast<std::uintptr_t>(scores.data) % kUnit == 0 &&
                       (scores.sample | scores.row | scores.column | level.scores_each) % 4 == 0 &&
                       (level.slots == 1 || scores.slot % 4 == 0);
  return {level, candidates, lower::score_floor(level.coding.scores, candidates.threshold),
          lower::score_floor(level.coding.objectness, candidates.threshold), aligned && scores.number == 1};
}

/// With objectness, a small level is spread over the chip, since a block's survivors take turns.
Launch decode_launch(DecodeParams params, int samples, int multiprocessors) {
  const bool objectness = params.level.objectness.data != nullptr;
  const int anchors = params.level.anchors();
  const std::int64_t even = std::int64_t{anchors} * samples / (std::int64_t{4} * multiprocessors);
  params.block_anchors =
      objectness ? static_cast<int>(std::clamp<std::int64_t>(even, kDecodeThreads / 32, kDecodeThreads))
                 : kDecodeThreads / kDecodeSharers;
  return make_launch(decode_kernel(objectness),
                     dim3(std::max(1, ceil_div(anchors, params.block_anchors)), samples), kDecodeThreads,
                     params);
}

/// The working memory of one `Detect`: a buffer of the arena, cut into arrays that each hold the whole batch.
class Workspace {
 public:
  Workspace(const Detect& detect, std::vector<std::optional<View>> live, Planning& planning)
      : detect_(detect), live_(std::move(live)), batch_(planning.options.batch) {
    const auto classes = static_cast<std::int64_t>(detect.class_enabled.size());
    std::int64_t anchors = 0;
    for (const HeadLevel& level : detect.levels)
      anchors += element_count(level.scores) / level.scores.dims[3];
    while (capacity_ < std::min<std::int64_t>(anchors * classes, detect.suppression.max_candidates))
      capacity_ *= 2;
    keys_at_ = anchors * static_cast<std::int64_t>(sizeof(Corners));
    kept_at_ = keys_at_ + capacity_ * std::int64_t{8};
    seen_at_ = kept_at_ + detect.suppression.max_detections * static_cast<std::int64_t>(sizeof(Box));
    buffer_ = static_cast<int>(planning.buffers.size());
    planning.buffers.emplace_back().bytes = seen_at_ + classes * 4;
  }

  /// Levels fill the workspace side by side, so for scheduling each is said to write its own byte of it.
  View stands_for(std::size_t first_level, std::size_t count) const {
    return {
        buffer_, Type::i8, static_cast<std::int64_t>(first_level), {static_cast<std::int64_t>(count)}, {1},
        {},      {}};
  }

  /// Uploads on the first call for each lane.
  void bind(DeviceMemory& memory) {
    char* base = static_cast<char*>(memory.address(buffer_));
    if (base == bound_) return;
    bound_ = base;
    const BoundHead head = bind_head(detect_, memory);
    levels.clear();
    for (const Level& level : head.levels) {
      const std::optional<View>& live = live_[levels.size()];
      levels.push_back({level, live ? static_cast<std::uint8_t*>(memory.address(live->buffer)) : nullptr});
    }
    const std::vector<std::uint8_t>& enabled = detect_.class_enabled;
    const bool all_enabled = std::count(enabled.begin(), enabled.end(), 0) == 0;
    params.candidates = {const_cast<Candidates::Tally*>(memory.place(std::vector<Candidates::Tally>(batch_))),
                         reinterpret_cast<std::uint64_t*>(base + batch_ * keys_at_),
                         reinterpret_cast<Corners*>(base),
                         all_enabled ? nullptr : memory.place(enabled),
                         capacity_,
                         head.anchors,
                         head.classes,
                         std::max(detect_.score, 0.F)};
    params.rule = detect_.suppression;
    params.levels = memory.place(levels);
    params.level_count = static_cast<int>(head.levels.size());
    params.kept = reinterpret_cast<Box*>(base + batch_ * kept_at_);
    params.seen = reinterpret_cast<int*>(base + batch_ * seen_at_);
  }

  std::vector<SparseLevel> levels;
  SuppressParams params{};

 private:
  Detect detect_;
  std::vector<std::optional<View>> live_;
  const char* bound_ = nullptr;
  int batch_, buffer_;
  int capacity_ = 1;
  std::int64_t keys_at_, kept_at_, seen_at_;
};

/// `detect` as far as its list of boxes, which need not wait for the extras' branches.
Detect without_extras(Detect detect) {
  detect.suppression = lower::listing_rule(detect);
  detect.prototypes.reset();
  for (HeadLevel& level : detect.levels) level.extras.reset();
  return detect;
}

/// From the lists of boxes in `scratch` to the results.
Task extras_task(const Detect& detect, const View& scratch) {
  Task task{{}, {scratch}, {scratch}};
  for (const HeadLevel& level : detect.levels) task.reads.push_back(level.extras->numbers);
  if (detect.prototypes) task.reads.push_back(detect.prototypes->numbers);
  task.step.kernel = "extras";
  task.bind = [=](DeviceMemory& memory) -> Launcher {
    lower::ExtrasPlan plan(detect);
    plan.bind(detect, memory);
    const Arrays<char> lists{static_cast<char*>(memory.address(scratch.buffer)),
                             memory.sample_bytes(scratch.buffer)};
    return [=](const Run& run) {
      std::vector<Launch> launches;
      for (const auto& bound : plan.kernels(lists, {run.results.data, run.results.stride}, plan.widest())) {
        const dim3 grid(static_cast<unsigned>(ceil_div(bound.count, std::int64_t{kPlainThreads})),
                        run.samples);
        const auto launch = [&](const auto& functor) {
          using Functor = std::decay_t<decltype(functor)>;
          return make_launch(plain_kernel<Functor>(), grid, kPlainThreads,
                             PlainParams<Functor>{functor, bound.count});
        };
        launches.push_back(std::visit(launch, bound.kernel));
      }
      return launches;
    };
  };
  return task;
}

/// The lists go to `scratch` where there is one, and else straight to the results.
std::vector<Task> listing_tasks(const Detect& detect, const std::vector<std::optional<View>>& live,
                                const std::optional<View>& scratch, Planning& planning) {
  const auto workspace = std::make_shared<Workspace>(detect, live, planning);
  std::vector<Task> tasks;
  Task last{{}, {workspace->stands_for(0, detect.levels.size())}, {}};
  for (std::size_t index = 0; index < detect.levels.size(); ++index) {
    const HeadLevel& level = detect.levels[index];
    Task& task = tasks.emplace_back();
    const Operation alone{"", Detect{{level}}};
    for (const View* view : inputs_of(alone)) task.reads.push_back(*view);
    if (live[index]) task.reads.push_back(*live[index]);
    last.reads.insert(last.reads.end(), task.reads.begin(), task.reads.end());  // when it must look again
    task.writes = {workspace->stands_for(index, 1)};
    task.step.kernel = "decode";
    task.step.activation_bytes = 4 * element_count(level.objectness ? *level.objectness : level.scores);
    task.bind = [=, multiprocessors = planning.gpu().multiprocessors](DeviceMemory& memory) -> Launcher {
      workspace->bind(memory);
      const DecodeParams params = decode_params(workspace->levels[index], workspace->params.candidates);
      return [=](const Run& run) { return std::vector{decode_launch(params, run.samples, multiprocessors)}; };
    };
  }
  last.step.kernel = "suppress";
  if (scratch) last.writes.push_back(*scratch);
  last.bind = [=](DeviceMemory& memory) -> Launcher {
    workspace->bind(memory);
    SuppressParams common = workspace->params;
    if (scratch)
      common.results = {static_cast<char*>(memory.address(scratch->buffer)),
                        static_cast<int>(memory.sample_bytes(scratch->buffer))};
    return [common](const Run& run) {
      SuppressParams params = common;
      if (params.results.data == nullptr) params.results = run.results;
      return std::vector{make_launch(suppress_kernel(), dim3(run.samples), kSuppressThreads, params)};
    };
  };
  tasks.push_back(std::move(last));
  return tasks;
}

}  // namespace

std::vector<Task> detect_tasks(const Detect& detect, const std::vector<std::optional<View>>& live,
                               Planning& planning) {
  if (!detect.has_extras()) return listing_tasks(detect, live, std::nullopt, planning);
  const std::int64_t bytes = lower::ExtrasPlan(detect).scratch_bytes();
  const View scratch{static_cast<int>(planning.buffers.size()), Type::i8, 0, {bytes}, {1}};
  planning.buffers.emplace_back().bytes = bytes;
  std::vector<Task> tasks = listing_tasks(without_extras(detect), live, scratch, planning);
  tasks.push_back(extras_task(detect, scratch));
  return tasks;
}

}  // namespace saccade::hal::cuda
