#include "hal/program/bound_head.h"

#include <limits>

#include "saccade/error.h"

namespace saccade::hal {

HeadTensor bind_numbers(const View& view, Binder& binder) {
  const auto stride = [&](int axis) { return static_cast<int>(view.strides[axis]); };
  return {static_cast<const float*>(binder.address(view.buffer)) + view.offset,
          binder.sample_bytes(view.buffer) / 4,
          stride(0),
          stride(1),
          stride(2),
          stride(3)};
}

BoundHead bind_head(const Detect& detect, Binder& binder) {
  BoundHead head;
  head.classes = static_cast<int>(detect.class_enabled.size());
  std::int64_t anchors = 0;
  for (const HeadLevel& from : detect.levels) {
    Level level{};
    level.coding = from.coding;
    level.rows = static_cast<int>(from.scores.dims[0]);
    level.columns = static_cast<int>(from.scores.dims[1]);
    level.slots = static_cast<int>(from.scores.dims[2]);
    level.scores_each = static_cast<int>(from.scores.dims[3]);
    level.first_anchor = static_cast<int>(anchors);
    anchors += element_count(from.scores) / level.scores_each;
    if (anchors > std::numeric_limits<int>::max() / (4 + head.classes))
      throw InputError("the detection head has more than 2^31 scores for one image");
    level.boxes = bind_numbers(from.boxes, binder);
    level.scores = bind_numbers(from.scores, binder);
    if (from.objectness) level.objectness = bind_numbers(*from.objectness, binder);
    if (from.class_ids) level.class_ids = bind_numbers(*from.class_ids, binder);
    if (from.priors) level.priors = bind_numbers(*from.priors, binder);
    level.anchor_sizes = binder.place(from.anchors);
    head.levels.push_back(level);
  }
  head.anchors = static_cast<int>(anchors);
  return head;
}

}  // namespace saccade::hal
