#include "hal/backends/host/detection.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace saccade::hal::host {

HostDetection::HostDetection(const Detect& detect, Binder& binder, bool as_device)
    : head_(bind_head(detect, binder)),
      threshold_(std::max(detect.score, 0.F)),
      class_enabled_(detect.class_enabled),
      suppression_(lower::listing_rule(detect)),
      as_device_(as_device) {
  if (!detect.has_extras()) return;
  extras_.emplace(detect).bind(detect, binder);
  scratch_.resize(extras_->scratch_bytes());
  output_.resize(extras_->output_bytes());
}

void HostDetection::consider(const Level& level, int sample, int index, float floor) {
  const Anchor anchor = level.anchor(index);
  const bool has_objectness = level.objectness.data != nullptr;
  float objectness = 1;
  if (has_objectness) {
    const float number = *level.objectness.at(sample, anchor);
    if (!std::isfinite(number)) result_.overflowed = true;
    objectness = objectness_of(level, number);
    if (!(objectness > threshold_)) return;
  }
  const Scorer scorer = make_scorer(level, sample, anchor, objectness);
  for (int i = 0; i < level.scores_each; ++i) {
    const float number = scorer.numbers[i * scorer.stride];
    if (!has_objectness && !std::isfinite(number)) result_.overflowed = true;
    if (number <= floor) continue;
    const float score = scorer.of_number(number);
    const int class_id = class_of(level, sample, anchor, i, head_.classes);
    if (!(score > threshold_) || class_id < 0 || class_enabled_[class_id] == 0) continue;
    keys_.push_back(candidate_key(score, level.first_anchor + index, class_id, head_.classes));
    ++result_.candidates;
  }
  if (keys_.size() / 2 > static_cast<std::size_t>(suppression_.max_candidates)) keep_best();
}

void HostDetection::keep_best() {
  const std::size_t most = suppression_.max_candidates;
  if (keys_.size() <= most) return;
  std::nth_element(keys_.begin(), keys_.begin() + suppression_.max_candidates, keys_.end(), std::greater<>());
  keys_.resize(most);
}

Corners HostDetection::corners(int sample, int anchor) const {
  const Level& level = *std::find_if(head_.levels.rbegin(), head_.levels.rend(),
                                     [&](const Level& next) { return next.first_anchor <= anchor; });
  const Anchor place = level.anchor(anchor - level.first_anchor);
  float numbers[4];
  for (int side = 0; side < 4; ++side) numbers[side] = box_number(level, sample, place, side);
  return decode_box(level, sample, place, numbers);
}

SampleResult HostDetection::finish(int sample) {
  keep_best();
  std::sort(keys_.begin(), keys_.end(), std::greater<>());
  const Suppression& rule = suppression_;
  std::vector<Box>& kept = result_.boxes;
  std::vector<int> seen(head_.classes);
  std::vector<float> limits(head_.classes, rule.iou);
  for (const std::uint64_t key : keys_) {
    if (static_cast<int>(kept.size()) == rule.max_detections) break;
    const int class_id = static_cast<int>(key_position(key) % head_.classes);
    if (rule.class_top_k > 0 && ++seen[class_id] > rule.class_top_k) continue;
    const int anchor = static_cast<int>(key_position(key) / head_.classes);
    const Corners box = corners(sample, anchor);
    float& limit = limits[class_id];
    const auto suppresses = [&](const Box& better) {
      return (rule.across_classes || better.class_id == class_id) &&
             overlaps({better.x1, better.y1, better.x2, better.y2}, box, limit, rule.distance_power);
    };
    if (rule.enabled && std::any_of(kept.begin(), kept.end(), suppresses)) continue;
    kept.push_back({box.x1, box.y1, box.x2, box.y2, key_score(key), class_id, anchor});
    if (limit > 0.5F) limit *= rule.eta;
  }
  keys_.clear();
  SampleResult listed = std::exchange(result_, {});
  if (extras_) return with_extras(listed, sample);
  return listed;
}

SampleResult HostDetection::with_extras(const SampleResult& listed, int sample) {
  const int count = static_cast<int>(listed.boxes.size());
  const BoxLists list{{scratch_.data(), 0}};
  *list.of(sample) = {0, count, static_cast<int>(listed.candidates), listed.overflowed ? 1 : 0};
  std::copy(listed.boxes.begin(), listed.boxes.end(), list.boxes(sample));
  const auto spread = as_device_ ? extras_->widest() : lower::ExtrasPlan::Spread{count, true};
  for (const auto& bound : extras_->kernels({scratch_.data(), 0}, {output_.data(), 0}, spread)) {
    const auto run = [&](const auto& kernel) {
      for (std::int64_t i = 0; i < bound.count; ++i) kernel(sample, as_device_ ? bound.count - 1 - i : i);
    };
    std::visit(run, bound.kernel);
  }
  return extras_->read(output_.data());
}

}  // namespace saccade::hal::host
