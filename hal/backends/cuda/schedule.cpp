#include "hal/backends/cuda/schedule.h"

#include <algorithm>

#include "hal/lower/overlap.h"

namespace saccade::hal::cuda {
namespace {

struct Use {
  int task;
  const View* view;
  bool writes;
};

}  // namespace

Schedule make_schedule(const std::vector<Task>& tasks, const std::vector<Buffer>& buffers) {
  const int count = static_cast<int>(tasks.size());
  Schedule schedule;
  schedule.after.resize(count);
  std::vector<std::vector<Use>> uses(buffers.size());
  std::vector<std::vector<bool>> follows(count);  // [task][an earlier one]
  std::vector<int> last_beside(count);            // the last task that does not wait for this one
  for (int task = 0; task < count; ++task) {
    std::vector<bool> needs(task);
    for (const bool writes : {false, true})
      for (const View& view : writes ? tasks[task].writes : tasks[task].reads) {
        for (const Use& use : uses[view.buffer])
          if (use.task != task && (writes || use.writes) && lower::may_overlap(view, *use.view))
            needs[use.task] = true;
        uses[view.buffer].push_back({task, &view, writes});
      }
    follows[task].resize(task);
    last_beside[task] = task;
    for (int earlier = task - 1; earlier >= 0; --earlier) {
      if (follows[task][earlier]) continue;
      if (!needs[earlier]) {
        last_beside[earlier] = task;
        continue;
      }
      schedule.after[task].push_back(earlier);
      follows[task][earlier] = true;
      for (int i = 0; i < earlier; ++i)
        if (follows[earlier][i]) follows[task][i] = true;
    }
  }

  for (std::size_t buffer = 0; buffer < buffers.size(); ++buffer) {
    lower::Block& block = schedule.blocks.emplace_back();
    if (buffers[buffer].external) {
      block = {lower::sample_stride(buffers[buffer]), 0, count};
    } else if (!uses[buffer].empty()) {
      block = {lower::sample_stride(buffers[buffer]), uses[buffer][0].task, 0};
      for (const Use& use : uses[buffer]) block.last = std::max(block.last, last_beside[use.task]);
    }
  }
  return schedule;
}

std::vector<bool> Schedule::longest_path() const {
  const int count = static_cast<int>(after.size());
  std::vector<int> before(count), behind(count);
  for (int task = count - 1; task >= 0; --task)
    for (const int earlier : after[task]) behind[earlier] = std::max(behind[earlier], behind[task] + 1);
  const int longest = count == 0 ? 0 : *std::max_element(behind.begin(), behind.end());
  std::vector<bool> lies_on(count);
  for (int task = 0; task < count; ++task) {
    for (const int earlier : after[task]) before[task] = std::max(before[task], before[earlier] + 1);
    lies_on[task] = before[task] + behind[task] == longest;
  }
  return lies_on;
}

lower::Arena Schedule::arena(int batch, bool guards) const {
  std::vector<lower::Block> whole = blocks;
  for (lower::Block& block : whole) block.bytes *= batch;
  return lower::plan_arena(whole, guards ? 1024 : 0);
}

}  // namespace saccade::hal::cuda
