#include "pipelines/stages/rules/rules.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipelines/stages/rules/geometry.h"

namespace saccade::rules {
namespace {

// The margin is a share of the box's shorter side, but no more than a share of the picture.
constexpr double kMarginOfBox = 0.4;
constexpr double kMarginOfPicture = 0.06;

constexpr double kStandingTime = 2;  ///< Seconds.

double margin_of(const Detection& box, const Ruler& ruler) {
  return std::min(kMarginOfBox * std::min(box.x2 - box.x1, box.y2 - box.y1),
                  kMarginOfPicture * std::sqrt(ruler.width * ruler.height));
}

double median(double a, double b, double c) { return std::clamp(b, std::min(a, c), std::max(a, c)); }

std::chrono::milliseconds in_milliseconds(double seconds) {
  return std::chrono::milliseconds(std::llround(seconds * 1000));
}

bool same_place(const LineSettings& a, const LineSettings& b) {
  return a.from.x == b.from.x && a.from.y == b.from.y && a.to.x == b.to.x && a.to.y == b.to.y;
}

template <class Rule>
const Rule* find_named(const std::vector<Rule>& rules, const std::string& name) {
  const auto found =
      std::find_if(rules.begin(), rules.end(), [&](const Rule& rule) { return rule.name == name; });
  return found == rules.end() ? nullptr : &*found;
}

}  // namespace

bool Rules::Latch::update(double distance, double margin) {
  const bool clear = std::abs(distance) > margin;
  const bool flips = (distance > 0) != positive && (armed || clear);
  armed = clear || (armed && !flips);
  positive = positive != flips;
  return flips;
}

void Rules::configure(RuleSettings settings) {
  for (const ZoneSettings& zone : settings_.zones) {
    if (find_named(settings.zones, zone.name) != nullptr) continue;
    for (auto& entry : objects_) {
      leave(entry.second, zone.name);
      entry.second.visits.erase(zone.name);
    }
    occupancy_.erase(zone.name);
  }
  for (const LineSettings& line : settings_.lines) {
    const LineSettings* kept = find_named(settings.lines, line.name);
    if (kept == nullptr || !same_place(*kept, line))
      for (auto& entry : objects_) entry.second.passages.erase(line.name);
  }
  settings_ = std::move(settings);
}

std::vector<Event> Rules::update(const FrameResult& frame, const tracking::TrackedFrame& tracked) {
  camera_ = frame.camera;
  parked_ = tracked.parked;
  width_ = frame.width;
  height_ = frame.height;
  for (const std::int64_t id : tracked.ended) {
    end(objects_.at(id));
    objects_.erase(id);
  }
  for (const tracking::Sighting& sighting : tracked.sightings) {
    const Detection& box = sighting.detection;
    Object& object = objects_[sighting.track_id];
    object.id = sighting.track_id;
    object.class_id = box.class_id;
    object.label = frame.label(box);
    object.waiting.push_back({tracked.time, frame.time, frame.pts_ms, frame.index, box,
                              foot_of(sighting.whole, frame.width, frame.height), frame.width, frame.height,
                              sighting.feet_revealed});
    while (sighting.confirmed && object.waiting.size() > 1) judge_next(object);
  }
  return std::exchange(events_, {});
}

void Rules::inherit(const std::string& camera, const std::vector<Resident>& residents) {
  camera_ = camera;
  for (const Resident& resident : residents) {
    const tracking::ParkedObject& parked = parked_.emplace_back(resident.object);
    Object& object = objects_[parked.track_id];
    object.id = parked.track_id;
    object.class_id = parked.box.class_id;
    object.label = resident.label;
    object.appeared = object.inherited = true;
    object.first_time = -resident.in_view;
    object.position = foot_of(parked.box, resident.width, resident.height);
    object.step = {0, resident.last_seen, 0, 0, parked.box, object.position, resident.width, resident.height};
    for (const Resident::Stay& stay : resident.stays) {
      if (!object.visits.emplace(stay.zone, Visit{Latch{true, false}, true, true, stay.dwelt, -stay.seconds})
               .second)
        continue;
      ++occupancy_[stay.zone];
      if (find_named(settings_.zones, stay.zone) == nullptr) leave(object, stay.zone);
    }
  }
}

std::vector<Resident> Rules::residents() const {
  std::vector<Resident> residents;
  for (const tracking::ParkedObject& parked : parked_) {
    const Object& object = objects_.at(parked.track_id);
    const Step& newest = object.waiting.empty() ? object.step : object.waiting.back();
    Resident resident{parked,
                      width_ > 0 ? width_ : newest.width,
                      height_ > 0 ? height_ : newest.height,
                      object.label,
                      newest.captured,
                      newest.time - object.first_time};
    for (const auto& [zone, visit] : object.visits)
      if (visit.counted) resident.stays.push_back({zone, newest.time - visit.since, visit.dwelt});
    residents.push_back(std::move(resident));
  }
  return residents;
}

std::vector<Event> Rules::pause() {
  std::map<std::int64_t, Object> staying;
  for (const tracking::ParkedObject& parked : parked_) staying.insert(objects_.extract(parked.track_id));
  for (auto& entry : objects_) end(entry.second);
  objects_ = std::move(staying);
  return std::exchange(events_, {});
}

std::vector<Event> Rules::finish() {
  for (auto& entry : objects_) end(entry.second);
  objects_.clear();
  parked_.clear();
  return std::exchange(events_, {});
}

std::int64_t Rules::occupancy(const std::string& zone) const {
  const auto found = occupancy_.find(zone);
  return found == occupancy_.end() ? 0 : found->second;
}

void Rules::judge_next(Object& object) {
  const Point earlier = object.step.foot, before = object.position;
  object.step = object.waiting.front();
  object.waiting.pop_front();
  object.position = object.step.foot;
  if (!std::exchange(object.appeared, true)) {
    object.first_time = object.step.time;
    emit(object, EventType::appear);
  } else if (!object.waiting.empty()) {
    const Point now = object.step.foot, later = object.waiting.front().foot;
    object.position = {median(earlier.x, now.x, later.x), median(earlier.y, now.y, later.y)};
  }
  if (object.step.feet_revealed) object.passages.clear();
  for (const LineSettings& line : settings_.lines) judge_line(object, line, before);
  for (const ZoneSettings& zone : settings_.zones) judge_zone(object, zone);
}

void Rules::judge_zone(Object& object, const ZoneSettings& zone) {
  const Ruler ruler{static_cast<double>(object.step.width), static_cast<double>(object.step.height)};
  Visit& visit = object.visits[zone.name];
  visit.latch.update(ruler.depth(zone.polygon, object.position), margin_of(object.step.box, ruler));
  if (!visit.latch.positive) return leave(object, zone.name);
  if (!visit.inside) {
    if (!applies_to(zone.classes, object.label)) return;
    visit = {visit.latch, true, false, false, object.step.time};
  }
  const std::chrono::milliseconds stay = in_milliseconds(object.step.time - visit.since);
  if (!visit.counted) {
    if (stay < zone.enter_after) return;
    visit.counted = true;
    emit(object, EventType::enter, zone.name);
    emit(object, EventType::occupancy, zone.name).count = ++occupancy_[zone.name];
  }
  if (zone.dwell.count() > 0 && stay >= zone.dwell && !std::exchange(visit.dwelt, true))
    emit(object, EventType::dwell, zone.name).duration = stay;
}

void Rules::judge_line(Object& object, const LineSettings& line, Point before) {
  const Ruler ruler{static_cast<double>(object.step.width), static_cast<double>(object.step.height)};
  const double offset = ruler.offset(line, object.position);
  const double margin = margin_of(object.step.box, ruler);
  const bool right = offset > 0;
  const auto [entry, is_new] = object.passages.try_emplace(line.name);
  Passage& passage = entry->second;
  if (is_new && !object.inherited) passage.found_on_it = object.step.time;

  bool crosses = false;
  if (!passage.placed) {
    // An object that is first seen on the line has not come from either side.
    passage.latch = Latch{right};
    passage.placed = std::abs(offset) > margin / 4;
  } else {
    if (passage.right != right) passage.through = passes_between_ends(line, before, object.position);
    crosses = passage.latch.update(offset, margin) && passage.through;
  }
  passage.right = right;
  if (passage.found_on_it && (crosses || std::abs(offset) > margin)) {
    // But one that stood there had a foot on each side, and crosses as it walks off.
    crosses = crosses ||
              (object.step.time - *passage.found_on_it >= kStandingTime && ruler.is_beside(line, before));
    passage.found_on_it.reset();
  }
  if (!crosses || !applies_to(line.classes, object.label)) return;
  Event& event = emit(object, EventType::cross, line.name);
  event.direction = right ? Side::right : Side::left;
  event.direction_name = right ? line.right_name : line.left_name;
}

void Rules::leave(Object& object, const std::string& zone) {
  Visit& visit = object.visits[zone];
  visit.inside = false;
  if (!std::exchange(visit.counted, false)) return;
  emit(object, EventType::leave, zone).duration = in_milliseconds(object.step.time - visit.since);
  emit(object, EventType::occupancy, zone).count = --occupancy_[zone];
}

void Rules::end(Object& object) {
  if (!object.appeared) return;
  while (!object.waiting.empty()) judge_next(object);
  for (const ZoneSettings& zone : settings_.zones) leave(object, zone.name);
  emit(object, EventType::disappear).duration = in_milliseconds(object.step.time - object.first_time);
}

Event& Rules::emit(const Object& object, EventType type, const std::string& name) {
  Event& event = events_.emplace_back();
  event.type = type;
  event.source = camera_;
  event.time = object.step.captured;
  event.pts_ms = object.step.pts_ms;
  event.frame = object.step.frame;
  event.name = name;
  event.track_id = object.id;
  event.detection = object.step.box;
  event.detection.class_id = object.class_id;
  event.label = object.label;
  return event;
}

}  // namespace saccade::rules
