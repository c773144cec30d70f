// A camera's zones and lines, as its configuration gives them.
#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

namespace saccade::rules {

/// Fractions of the upright picture's width and height from its top left, so any resolution will do.
struct Point {
  double x = 0, y = 0;
};

/// Three points or more.
using Polygon = std::vector<Point>;

/// Empty `classes` means every label.
inline bool applies_to(const std::vector<std::string>& classes, const std::string& label) {
  return classes.empty() || std::find(classes.begin(), classes.end(), label) != classes.end();
}

struct ZoneSettings {
  std::string name;
  Polygon polygon;
  std::vector<std::string> classes;
  std::chrono::milliseconds dwell{0};        ///< 0 for no dwell events.
  std::chrono::milliseconds enter_after{0};  ///< A shorter stay is no visit.
};

struct LineSettings {
  std::string name;
  Point from, to;  ///< Distinct.
  std::vector<std::string> classes;
  std::string left_name, right_name;  ///< The user's words for its sides; empty where there is none.
};

struct RuleSettings {
  std::vector<ZoneSettings> zones;
  std::vector<LineSettings> lines;
};

}  // namespace saccade::rules
