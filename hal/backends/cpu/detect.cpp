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
  ScreenedDetection(const Detect& op, LiveCells live, const Kernels& kernels, const host::Context& context)
      : detection_(op, context.memory),
        live_(std::move(live)),
        class_enabled_(op.class_enabled),
        any_above_(kernels.any_above) {}

  void operator()(host::Sample& sample) {
    for (std::size_t i = 0; i < live_.size(); ++i)
      screen_level(detection_.levels()[i], live_[i].get(), sample.index);
    sample.result = detection_.finish(sample.index);
  }

 private:
  void screen_level(const Level& level, const host::PixelMask* live, int sample) {
    const bool has_objectness = level.objectness.data != nullptr;
    const float floor =
        hopeless(has_objectness ? level.coding.objectness : level.coding.scores, detection_.threshold());
    // An objectness that is not a probability could lift a low score.
    const bool bounded = !has_objectness || level.coding.objectness == ScoreFunction::logistic;
    const float score_floor = bounded && level.coding.scores != ScoreFunction::softmax
                                  ? hopeless(level.coding.scores, detection_.threshold())
                                  : -INFINITY;
    for (int row = 0, cell = 0; row < level.rows; ++row) {
      for (int column = 0; column < level.columns; ++column, ++cell) {
        if (live != nullptr && (*live)[cell] == 0) continue;
        for (int slot = 0; slot < level.slots; ++slot) {
          const Anchor anchor{row, column, slot};
          const bool hopeful = has_objectness ? notable(*level.objectness.at(sample, anchor), floor)
                                              : any_hopeful(level, level.scores.at(sample, anchor), floor);
          if (hopeful)
            detection_.consider(level, sample, cell * level.slots + slot,
                                score_floor == -INFINITY ? NAN : score_floor);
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
  LiveCells live_;
  std::vector<std::uint8_t> class_enabled_;
  decltype(Kernels::any_above) any_above_;
};

}  // namespace

host::Launch plan_detect(const Detect& op, const LiveCells& live, const Kernels& kernels,
                         const host::Context& context) {
  return {ScreenedDetection(op, live, kernels, context), "screened", ""};
}

Plan plan(const Detect& op, const Kernels& kernels, const host::Context& context) {
  return plan_detect(op, LiveCells(op.levels.size()), kernels, context);
}

}  // namespace saccade::hal::cpu
