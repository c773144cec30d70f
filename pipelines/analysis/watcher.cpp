#include "pipelines/analysis/watcher.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

namespace saccade::analysis {
namespace {

using Json = nlohmann::ordered_json;

/// After this long with no frame, nobody can say what is still in a zone.
constexpr double kSilenceSeconds = 30;

Json to_json(rules::Point point) { return Json::array({point.x, point.y}); }

Json to_json(const rules::Polygon& polygon) {
  Json points = Json::array();
  for (const rules::Point point : polygon) points.push_back(to_json(point));
  return points;
}

std::vector<rules::EventType> usual_triggers(const rules::RuleSettings& rules) {
  if (rules.zones.empty() && rules.lines.empty()) return {rules::EventType::appear};
  return {rules::EventType::enter, rules::EventType::dwell, rules::EventType::cross};
}

/// Removes the detections that only the tracker was meant to see, and returns the ids of the rest.
std::vector<std::int64_t> keep_strong(Detections& detections, std::vector<std::int64_t> ids, float score) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < detections.size(); ++i) {
    if (detections[i].score <= score) continue;
    detections[kept] = detections[i];
    ids[kept++] = ids[i];
  }
  detections.resize(kept);
  ids.resize(kept);
  return ids;
}

}  // namespace

void Watcher::configure(const config::CameraConfig& camera, clips::ClipSettings clips,
                        std::shared_ptr<clips::ClipStore> store) {
  if (clips.events.empty()) clips.events = usual_triggers(camera.rules);
  const double fps = camera.source.fps;
  const std::lock_guard lock(mutex_);
  longest_silence_ = std::chrono::duration<double>(kSilenceSeconds + (fps > 0 ? 1 / fps : 0));
  rules_.configure(camera.rules);
  recorder_.configure(clips, std::move(store), !camera.source.record_uri.empty());
}

Findings Watcher::analyse(FrameResult& frame, float score) {
  const std::lock_guard lock(mutex_);
  live_ = frame.live;
  heard_ = Clock::now();
  std::vector<rules::Event> events = follow_changes(frame);
  rules_.mask(frame);
  tracking::TrackedFrame tracked = tracker_.update(frame.pts_ms / 1000, frame.detections, score);
  for (rules::Event& event : rules_.update(frame, tracked)) events.push_back(std::move(event));
  std::vector<std::int64_t> ids = keep_strong(frame.detections, std::move(tracked.ids), score);
  recorder_.on_frame(frame, events);
  preview_.offer(frame, ids);
  return {std::move(ids), std::move(events)};
}

/// Tracks follow a change of resolution, but a model with other classes ends them.
std::vector<rules::Event> Watcher::follow_changes(const FrameResult& frame) {
  if (width_ > 0 && (frame.width != width_ || frame.height != height_))
    tracker_.rescale(static_cast<float>(frame.width) / static_cast<float>(width_),
                     static_cast<float>(frame.height) / static_cast<float>(height_));
  width_ = frame.width;
  height_ = frame.height;
  const auto earlier = std::exchange(labels_, frame.labels);
  if (!earlier || earlier == labels_ || *earlier == *labels_) return {};
  tracker_.clear();
  return rules_.finish();
}

std::vector<rules::Event> Watcher::finish() {
  const std::lock_guard lock(mutex_);
  return end_stream();
}

std::vector<rules::Event> Watcher::tick() {
  preview_.tidy();
  const std::lock_guard lock(mutex_);
  recorder_.tidy();
  return live_ && Clock::now() - heard_ > longest_silence_ ? end_stream() : std::vector<rules::Event>();
}

std::vector<rules::Event> Watcher::end_stream() {
  live_ = false;
  tracker_.clear();
  std::vector<rules::Event> events = rules_.finish();
  recorder_.finish(events);
  return events;
}

Json Watcher::describe() const {
  const std::lock_guard lock(mutex_);
  Json zones = Json::array(), lines = Json::array(), masks = Json::array();
  for (const rules::ZoneSettings& zone : rules_.settings().zones) {
    Json& row = zones.emplace_back();
    row["name"] = zone.name;
    row["polygon"] = to_json(zone.polygon);
    row["occupancy"] = rules_.occupancy(zone.name);
  }
  for (const rules::LineSettings& line : rules_.settings().lines) {
    Json& row = lines.emplace_back();
    row["name"] = line.name;
    row["from"] = to_json(line.from);
    row["to"] = to_json(line.to);
  }
  for (const rules::MaskSettings& mask : rules_.settings().masks) masks.push_back(to_json(mask.polygon));
  Json camera;
  camera["name"] = name_;
  camera["zones"] = std::move(zones);
  camera["lines"] = std::move(lines);
  camera["masks"] = std::move(masks);
  camera["scaled_copies"] = preview_.made() + recorder_.snapshots();
  return camera;
}

}  // namespace saccade::analysis
