// Detection that passes over hopeless anchors by their raw numbers, before any exponential is taken.
#include <algorithm>
#include <cmath>

#include "hal/backends/cpu/plan.h"
#include "hal/backends/host/detection.h"

namespace saccade::hal::cpu {
namespace {

/// Far more than the error of `exact_exp`.
constexpr float kMargin = 0.01F;

/// A number whose score, like that of every lower one, is not above the threshold. For a softmax it is
/// relative to the largest number.
float hopeless(ScoreFunction function, float threshold) {
  if (function == ScoreFunction::none) return threshold;
  if (threshold < 1e-30F) return -INFINITY;
  const float p = std::min(threshold, 0.99F);
  return std::log(function == ScoreFunction::logistic ? p / (1 - p) : p) - kMargin;
}

class ScreenedDetection {
 public:
  ScreenedDetection(const Detect& op, const Kernels& kernels, const host::Context& context)
      : detection_(op, context.memory), class_enabled_(op.class_enabled), any_above_(kernels.any_above) {}

  void operator()(host::Sample& sample) {
    for (const Level& level : detection_.levels()) screen_level(level, sample.index);
    sample.result = detection_.finish(sample.index);
  }

 private:
  void screen_level(const Level& level, int sample) {
    const bool has_objectness = level.objectness.data != nullptr;
    const float floor =
        hopeless(has_objectness ? level.coding.objectness : level.coding.scores, detection_.threshold());
    // An objectness that is not a probability could lift a low score.
    const bool bounded = !has_objectness || level.coding.objectness == ScoreFunction::logistic;
    const float score_floor = bounded && level.coding.scores != ScoreFunction::softmax
                                  ? hopeless(level.coding.scores, detection_.threshold())
                                  : -INFINITY;
    int index = 0;
    for (Anchor a{}; a.row < level.rows; ++a.row) {
      for (a.column = 0; a.column < level.columns; ++a.column) {
        for (a.slot = 0; a.slot < level.slots; ++a.slot, ++index) {
          const bool hopeful = has_objectness ? notable(*level.objectness.at(sample, a), floor)
                                              : any_hopeful(level, level.scores.at(sample, a), floor);
          if (hopeful)
            detection_.consider(level, sample, index, score_floor == -INFINITY ? NAN : score_floor);
        }
      }
    }
  }

  /// A number that is not finite is reported as an overflow, so it must be looked at.
  static bool notable(float number, float floor) { return number > floor || !std::isfinite(number); }

  bool any_hopeful(const Level& level, const float* numbers, float floor) const {
    const std::int64_t step = level.scores.number;
    if (level.coding.scores == ScoreFunction::softmax) {
      if (level.class_ids.data != nullptr) return true;
      float largest = -INFINITY, largest_enabled = -INFINITY;
      for (int c = 0; c < level.scores_each; ++c) {
        if (!std::isfinite(numbers[c * step])) return true;
        largest = std::max(largest, numbers[c * step]);
        if (class_enabled_[c] != 0) largest_enabled = std::max(largest_enabled, numbers[c * step]);
      }
      return largest_enabled - largest >= floor;
    }
    if (step == 1) return any_above_(numbers, level.scores_each, floor);
    for (int c = 0; c < level.scores_each; ++c)
      if (notable(numbers[c * step], floor)) return true;
    return false;
  }

  host::HostDetection detection_;
  std::vector<std::uint8_t> class_enabled_;
  decltype(Kernels::any_above) any_above_;
};

}  // namespace

Plan plan(const Detect& op, const Kernels& kernels, const host::Context& context) {
  return host::Launch{ScreenedDetection(op, kernels, context), "screened", ""};
}

}  // namespace saccade::hal::cpu
