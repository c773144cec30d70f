#include "pipelines/stages/second/question.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "pipelines/batching/batcher.h"
#include "pipelines/stages/rules/settings.h"
#include "pipelines/stages/second/views.h"
#include "runtime/engine/box_geometry.h"

namespace saccade::second {
namespace {

/// A box that has this much of itself in an answered one is another box of the same object.
constexpr float kSameObjectInside = 0.9F;

std::int64_t key_of(const std::vector<std::int64_t>& track_ids, std::size_t position) {
  return track_ids.at(position) > 0 ? track_ids[position] : -1 - static_cast<std::int64_t>(position);
}

}  // namespace

bool operator==(const Settings& a, const Settings& b) {
  return std::tie(a.name, a.model, a.classes, a.blurred) == std::tie(b.name, b.model, b.classes, b.blurred);
}

bool Question::applies_to(const std::string& label) const {
  return rules::applies_to(settings_.classes, label);
}

std::shared_ptr<batching::Request> Question::ask(const FrameResult& frame,
                                                 const std::vector<std::int64_t>& track_ids, const Ask& ask) {
  collect();
  if (!frame.repeated) {
    ++picture_;
    forget_if([](std::int64_t key) { return key < 0; });
  }
  if (request_ || (frame.behind && asked_ms_ && frame.pts_ms - *asked_ms_ < 1000)) return nullptr;
  asked_ = choose(frame, track_ids);
  if (asked_.empty()) return nullptr;

  batching::Query query{frame.frame};
  for (const Crop& crop : asked_) {
    objects_.try_emplace(crop.key);
    query.regions.push_back(engine::region_of(crop.box, frame.width, frame.height));
    query.regions.back().pixel_aspect = frame.pixel_aspect;
  }
  if (frame.live) query.expires = sources::SteadyClock::now() + 2 * batching::Batcher::kRequestStarvation;
  asked_picture_ = picture_;
  asked_ms_ = frame.pts_ms;
  return request_ = ask(settings_.model, std::move(query));
}

std::vector<Question::Crop> Question::choose(const FrameResult& frame,
                                             const std::vector<std::int64_t>& track_ids) const {
  const auto last_answered = [&](const Crop& crop) {
    const auto known = objects_.find(crop.key);
    return known == objects_.end() ? -1 : known->second.picture;
  };
  std::vector<Crop> crops;
  std::set<std::int64_t> seen;
  for (std::size_t i = 0; i < frame.detections.size(); ++i) {
    Crop crop{key_of(track_ids, i), frame.detections[i]};
    if (!applies_to(frame.label(crop.box)) || !seen.insert(crop.key).second) continue;
    crop.view = quality_of_view(frame, track_ids, i);
    const std::int64_t last = last_answered(crop);
    if (last < 0 ||
        (last != picture_ && (settings_.blurred || crop.view > kBetter * objects_.at(crop.key).best_view)))
      crops.push_back(crop);
  }
  if (!frame.live) return crops;
  std::stable_sort(crops.begin(), crops.end(),
                   [&](const Crop& a, const Crop& b) { return last_answered(a) < last_answered(b); });
  crops.resize(std::min(crops.size(), frame.behind ? kCropsWhileBehind : kMostLiveCrops));
  return crops;
}

/// A request that was dropped leaves its objects as they were, so they are asked about again.
void Question::collect() {
  if (!request_ || !request_->settled()) return;
  if (const batching::Answer* answer = request_->answer())
    for (std::size_t i = 0; i < asked_.size(); ++i)
      if (objects_.count(asked_[i].key) != 0 && answer->results.at(i).status == engine::Status::ok)
        learn(asked_[i], answer->results[i], *answer);
  request_.reset();
}

void Question::learn(const Crop& crop, const engine::Result& result, const batching::Answer& answer) {
  Object& object = objects_.at(crop.key);
  object.best_view = std::max(object.best_view, crop.view);
  object.picture = asked_picture_;
  object.box = crop.box;
  Parts found{result, settings_.name, answer.labels};
  engine::keep(found, engine::positions_where(
                          found, [&](const Detection& detection) { return detection.score > answer.score; }));
  if (!answer.classified) {
    object.votes.clear();  // A reload may have put a detector in a classifier's place.
    object.parts = std::move(found);
    object.all_parts = result.detections;
    return;
  }
  object.parts.reset();
  object.all_parts = {crop.box};
  for (const Detection& best : found.detections) {
    Vote& vote = object.votes[answer.labels->at(best.class_id)];
    vote = {vote.count + 1, vote.score_sum + best.score, asked_picture_};
  }
}

void Question::answer(FrameResult& frame, const std::vector<std::int64_t>& track_ids) {
  collect();
  for (std::size_t i = 0; i < frame.detections.size(); ++i) {
    const auto known = objects_.find(key_of(track_ids, i));
    if (known == objects_.end()) continue;
    Details& details = frame.details.at(i);
    if (std::optional<Attribute> attribute = attribute_of(known->first))
      details.attributes.push_back(std::move(*attribute));
    if (const Object& object = known->second; object.parts)
      move_with(object.box, frame.detections[i], details.parts.emplace_back(*object.parts), frame.width,
                frame.height);
  }
}

void Question::blur(FrameResult& frame, const Detections& unfiltered) const {
  if (!settings_.blurred) return;
  Detections answered;
  for (const auto& entry : objects_) {
    const Object& object = entry.second;
    if (object.picture != picture_) continue;
    answered.push_back(object.box);
    frame.blurred.insert(frame.blurred.end(), object.all_parts.begin(), object.all_parts.end());
  }
  for (const Detection& box : unfiltered)
    if (applies_to(frame.label(box)) &&
        std::none_of(answered.begin(), answered.end(),
                     [&](const auto& other) { return engine::share_inside(box, other) > kSameObjectInside; }))
      frame.blurred.push_back(box);
}

/// A tie goes to the later answer, which was of the better view.
std::optional<Attribute> Question::attribute_of(std::int64_t track_id) const {
  const auto known = objects_.find(track_id);
  if (known == objects_.end() || known->second.votes.empty()) return std::nullopt;
  const std::map<std::string, Vote>& votes = known->second.votes;
  const auto& [label, vote] = *std::max_element(votes.begin(), votes.end(), [](const auto& a, const auto& b) {
    return std::tie(a.second.count, a.second.latest) < std::tie(b.second.count, b.second.latest);
  });
  return Attribute{settings_.name, label, vote.score_sum / static_cast<float>(vote.count)};
}

void Question::forget_if(const std::function<bool(std::int64_t)>& is_gone) {
  for (auto entry = objects_.begin(); entry != objects_.end();)
    entry = is_gone(entry->first) ? objects_.erase(entry) : std::next(entry);
}

}  // namespace saccade::second
