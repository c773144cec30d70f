// Something that happened in front of a camera.
#pragma once

#include <chrono>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "pipelines/core/details.h"

namespace saccade::rules {

enum class EventType { appear, disappear, enter, leave, dwell, occupancy, cross };

/// The side of a line, looking from `from` to `to`.
enum class Side { left, right };

const char* name_of(EventType type);
const char* name_of(Side side);
/// In the order of the enumerators.
std::vector<std::string> event_type_names();

struct Event {
  EventType type = EventType::appear;
  std::string source;                          ///< The camera.
  std::chrono::system_clock::time_point time;  ///< When the frame that showed it was captured.
  double pts_ms = 0;            ///< That frame's. Unlike `time`, it does not follow the wall clock.
  std::string name;             ///< The zone or line; empty for appear and disappear.
  Side direction = Side::left;  ///< For cross: the side that it crossed to.
  std::string direction_name;   ///< The user's word for that side, if there is one.
  std::int64_t track_id = 0;
  Detection detection;  ///< The object as last seen. For occupancy, the one that came or went.
  std::string label;
  std::vector<Attribute> attributes;
  /// For occupancy, the objects now in the zone. For enter and cross, the running total of this label.
  std::int64_t count = 0;
  /// For dwell and leave, the time in the zone. For disappear, the time in view.
  std::chrono::milliseconds duration{0};
  std::string clip, snapshot;       ///< Relative to the clips' directory; empty when there is none.
  std::int64_t clip_offset_ms = 0;  ///< From the start of `clip`.
  std::int64_t frame = 0;           ///< The index of the frame that showed it.
};

/// Adds the fields from "source" on. The caller has written "device", "seq" and "time".
void add_fields(const Event& event, nlohmann::ordered_json& object);

}  // namespace saccade::rules
