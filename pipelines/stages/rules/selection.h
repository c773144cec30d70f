// The key `only` of an output: which events it is given.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "pipelines/config/reader/setting.h"
#include "pipelines/stages/rules/event.h"
#include "pipelines/stages/rules/settings.h"

namespace saccade::rules {

/// An empty list admits everything.
struct Selection {
  std::vector<std::string> cameras, classes, names;
  std::vector<EventType> types;
  std::string key;  ///< Its place in the configuration, for the checks that need the cameras and models.

  bool admits(const Event& event) const {
    return applies_to(cameras, event.source) && applies_to(classes, event.label) &&
           applies_to(names, event.name) &&
           (types.empty() || std::find(types.begin(), types.end(), event.type) != types.end());
  }
};

std::vector<EventType> read_event_types(const config::Setting& value);
Selection read_selection(const config::Setting& value);

}  // namespace saccade::rules
