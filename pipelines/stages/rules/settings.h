// A camera's zones, lines and masks, as its configuration gives them.
#pragma once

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

/// In each of these, empty `classes` means every label.
struct ZoneSettings {
  std::string name;
  Polygon polygon;
  std::vector<std::string> classes;
  std::chrono::milliseconds dwell{0};  ///< 0 for no dwell events.
};

struct LineSettings {
  std::string name;
  Point from, to;  ///< Distinct.
  std::vector<std::string> classes;
};

/// An object that stands in a mask is ignored.
struct MaskSettings {
  Polygon polygon;
  std::vector<std::string> classes;
};

struct RuleSettings {
  std::vector<ZoneSettings> zones;
  std::vector<LineSettings> lines;
  std::vector<MaskSettings> masks;
};

}  // namespace saccade::rules
