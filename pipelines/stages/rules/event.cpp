#include "pipelines/stages/rules/event.h"

#include <cmath>
#include <iterator>
#include <nlohmann/json.hpp>

#include "pipelines/core/result.h"

namespace saccade::rules {
namespace {

constexpr const char* kTypeNames[] = {"appear", "disappear", "enter", "leave", "dwell", "occupancy", "cross"};

}  // namespace

const char* name_of(EventType type) { return kTypeNames[static_cast<int>(type)]; }

const char* name_of(Side side) { return side == Side::left ? "left" : "right"; }

std::vector<std::string> event_type_names() { return {std::begin(kTypeNames), std::end(kTypeNames)}; }

void add_fields(const Event& event, nlohmann::ordered_json& object) {
  using Type = EventType;
  const Type type = event.type;
  const RoundedDetection numbers(event.detection);
  object["source"] = event.source;
  object["type"] = name_of(type);
  if (type != Type::appear && type != Type::disappear) object["name"] = event.name;
  if (type == Type::cross) object["direction"] = name_of(event.direction);
  if (!event.direction_name.empty()) object["direction_name"] = event.direction_name;
  object["track_id"] = event.track_id;
  object["class_id"] = event.detection.class_id;
  object["label"] = event.label;
  object["score"] = numbers.score;
  object["box"] = numbers.box;
  saccade::add_fields(event.attributes, object);
  if (type == Type::enter || type == Type::cross) object["total"] = event.count;
  if (type == Type::occupancy) object["count"] = event.count;
  if (type == Type::dwell || type == Type::leave || type == Type::disappear)
    object["duration_ms"] = event.duration.count();
  object["frame"] = event.frame;
  object["pts_ms"] = std::round(event.pts_ms * 1000) / 1000;
  if (!event.clip.empty()) {
    object["clip"] = event.clip;
    object["clip_offset_ms"] = event.clip_offset_ms;
  }
  if (!event.snapshot.empty()) object["snapshot"] = event.snapshot;
}

}  // namespace saccade::rules
