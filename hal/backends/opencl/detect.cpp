#include "hal/backends/opencl/detect.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "hal/lower/extras.h"

namespace saccade::hal::opencl {
namespace {

static_assert(sizeof(Box) == 28 && sizeof(ResultHeader) == 16, "kernels/suppress.cl writes these");

/// The buffers that pass from the levels' kernels to NMS.
struct Handover {
  int tallies, keys, corners;
};

// The tallies are these numbers, and then a count for each class.
constexpr int kTallyCandidates = 0, kTallyOverflowed = 1, kTallyClasses = 2;

/// Null for a coding that the kernel lacks.
const char* coding_macro(BoxCoding coding) {
  switch (coding) {
    case BoxCoding::grid_exp: return "GRID_EXP";
    case BoxCoding::grid_square: return "GRID_SQUARE";
    case BoxCoding::distances: return "DISTANCES";
    case BoxCoding::prior_centre_size: return "PRIOR_CENTRE_SIZE";
    case BoxCoding::prior_corner: return "PRIOR_CORNER";
    case BoxCoding::prior_corner_size: return "PRIOR_CORNER_SIZE";
    case BoxCoding::centre_size: return "CENTRE_SIZE";
    case BoxCoding::corners_xy: return "CORNERS_XY";
    case BoxCoding::corners_yx: return "CORNERS_YX";
    default: return nullptr;
  }
}

const char* function_macro(ScoreFunction function) {
  return function == ScoreFunction::logistic  ? "LOGISTIC"
         : function == ScoreFunction::softmax ? "SOFTMAX"
                                              : "NONE";
}

std::int64_t anchors_in(const HeadLevel& level) { return element_count(level.scores) / level.scores.dims[3]; }

/// A logit below this cannot pass, whatever the rounding, so most need no logistic function.
float hopeless_below(const HeadLevel& level, float threshold) {
  const bool at_most_logistic = !level.objectness || level.coding.objectness == ScoreFunction::logistic;
  if (level.coding.scores != ScoreFunction::logistic || !at_most_logistic || threshold < 1e-6F)
    return -INFINITY;
  const float bound = std::min(threshold, 0.99F);
  return std::log(bound / (1 - bound)) - 0.01F;
}

void bind_handover(Kernel& kernel, const Detect& detect, const Handover& handover, bool first) {
  kernel.define("CLASSES", static_cast<std::int64_t>(detect.class_enabled.size()));
  kernel.define("TALLY_CANDIDATES", kTallyCandidates);
  kernel.define("TALLY_OVERFLOWED", kTallyOverflowed);
  kernel.define("TALLY_CLASSES", kTallyClasses);
  kernel.scratch("tallies", "int", 4, handover.tallies, first);
  kernel.scratch("keys", "ulong", 8, handover.keys);
  kernel.scratch("corners", "float4", 16, handover.corners);
}

Kernel candidates_kernel(const Detect& detect, const HeadLevel& level, std::int64_t first_anchor,
                         const Handover& handover, const Target& target) {
  const Coding& coding = level.coding;
  const float threshold = std::max(detect.score, 0.F);
  Kernel kernel(target, {"candidates"}, 1);
  bind_handover(kernel, detect, handover, &level == &detect.levels.front());
  kernel.define(coding_macro(coding.boxes), "");
  kernel.define("BINS", coding.bins);
  kernel.define("BOX_LOGITS", coding.box_logits);
  kernel.define("CELL_CENTRE", literal(0.5F + coding.centre_shift));
  kernel.define("XY_SCALE", literal(coding.xy_scale));
  kernel.define("STRIDES",
                fmt::format("(float2)({}, {})", literal(coding.stride_x), literal(coding.stride_y)));
  kernel.define("SCORE_FUNCTION", function_macro(coding.scores));
  kernel.define("OBJECTNESS_FUNCTION", function_macro(coding.objectness));
  kernel.define("HAS_OBJECTNESS", level.objectness.has_value());
  kernel.define("HAS_CLASS_IDS", level.class_ids.has_value());
  kernel.define("SCORES_EACH", level.scores.dims[3]);
  kernel.define("FIRST_ANCHOR", first_anchor);
  kernel.define("THRESHOLD", literal(threshold));
  kernel.define("HOPELESS", literal(hopeless_below(level, threshold)));
  kernel.table("class_enabled", "uchar", detect.class_enabled);
  kernel.table("anchor_sizes", "float", level.anchors);
  kernel.input("boxes", level.boxes, -1);
  kernel.input("scores", level.scores, -1);
  kernel.input("objectness", level.objectness.value_or(level.scores), -1);
  kernel.input("class_ids", level.class_ids.value_or(level.scores), -1);
  kernel.input("priors", level.priors.value_or(level.scores), -1);
  const std::vector<std::int64_t>& grid = level.scores.dims;
  kernel.walk({{2, grid[2]}, {1, grid[1]}, {0, grid[0]}});
  return kernel;
}

Kernel suppress_kernel(const Detect& detect, const Handover& handover, int results, int group_size,
                       const Target& target) {
  const Suppression rule = lower::listing_rule(detect);
  Kernel kernel(target, {"suppress"}, 1);
  bind_handover(kernel, detect, handover, false);
  kernel.scratch("results", "int", 4, results);
  kernel.define("RESULT_BOXES", sizeof(ResultHeader) / 4);
  kernel.define("SUPPRESSES", rule.enabled);
  kernel.define("ACROSS_CLASSES", rule.across_classes);
  kernel.define("IOU", literal(rule.iou));
  kernel.define("DISTANCE_POWER", literal(rule.distance_power));
  kernel.define("ETA", literal(rule.eta));
  kernel.define("CLASS_TOP_K", rule.class_top_k);
  kernel.define("MAX_CANDIDATES", rule.max_candidates);
  kernel.define("MAX_DETECTIONS", rule.max_detections);
  kernel.walk({});
  kernel.group(group_size, 1);
  return kernel;
}

}  // namespace

bool can_detect(const Detect& detect) {
  // NMS takes it that a box once suppressed stays so, which a rising limit would undo.
  return detect.suppression.eta <= 1 &&
         std::all_of(detect.levels.begin(), detect.levels.end(),
                     [](const HeadLevel& level) { return coding_macro(level.coding.boxes) != nullptr; });
}

std::vector<Task> detect_tasks(const Detect& detect, Planning& planning) {
  const auto add_buffer = [&](std::int64_t bytes) {
    planning.buffers.push_back({bytes});
    return static_cast<int>(planning.buffers.size()) - 1;
  };
  std::int64_t anchors = 0, scores = 0;
  for (const HeadLevel& level : detect.levels) {
    anchors += anchors_in(level);
    scores += element_count(level.scores);
  }
  const auto classes = static_cast<std::int64_t>(detect.class_enabled.size());
  const Handover handover{add_buffer(4 * (kTallyClasses + classes)), add_buffer(8 * scores),
                          add_buffer(16 * anchors)};
  const std::int64_t most = std::min<std::int64_t>(lower::listing_rule(detect).max_detections, scores);
  const int results = add_buffer(static_cast<std::int64_t>(sizeof(ResultHeader) + most * sizeof(Box)));
  planning.results = results;

  const Target target = planning.target();
  std::vector<Task> tasks;
  std::int64_t first_anchor = 0;
  for (const HeadLevel& level : detect.levels) {
    const auto generate = [=, &detect, &level] {
      return candidates_kernel(detect, level, first_anchor, handover, target);
    };
    tasks.push_back({{{"", generate}}, "", "decode"});
    first_anchor += anchors_in(level);
  }
  Task& nms = tasks.emplace_back(Task{{}, "", "nms"});
  for (const int size : {256, 64, 16, 1})
    if (size <= (target.for_cpu ? 1 : target.device.max_group))
      nms.candidates.push_back({std::to_string(size), [=, &detect] {
                                  return suppress_kernel(detect, handover, results, size, target);
                                }});
  return tasks;
}

}  // namespace saccade::hal::opencl
