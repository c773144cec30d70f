#include "pipelines/stages/rules/geometry.h"

#include <algorithm>
#include <cmath>

namespace saccade::rules {
namespace {

constexpr double kInset = 1e-6;
constexpr double kNoArea = 1e-12;

/// Positive when `point` is to the right of the way from `from` to `to`, with y downwards.
double turn(Point from, Point to, Point point) {
  return (to.x - from.x) * (point.y - from.y) - (to.y - from.y) * (point.x - from.x);
}

bool on_opposite_sides(Point from, Point to, Point a, Point b) {
  const double first = turn(from, to, a), second = turn(from, to, b);
  return std::min(first, second) < -kNoArea && std::max(first, second) > kNoArea;
}

bool on_border(Point a, Point b) {
  return std::max(a.x, b.x) <= 0 || std::min(a.x, b.x) >= 1 || std::max(a.y, b.y) <= 0 ||
         std::min(a.y, b.y) >= 1;
}

}  // namespace

Point foot_of(const Detection& box, int width, int height) {
  return {std::clamp((box.x1 + box.x2) / (2.0 * width), kInset, 1 - kInset),
          std::clamp(static_cast<double>(box.y2) / height, kInset, 1 - kInset)};
}

bool contains(const Polygon& polygon, Point point) {
  bool inside = false;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const Point a = polygon[i], b = polygon[(i + 1) % polygon.size()];
    if ((a.y > point.y) != (b.y > point.y) && (turn(a, b, point) > 0) == (b.y > a.y)) inside = !inside;
  }
  return inside;
}

bool encloses_an_area(const Polygon& polygon) {
  for (std::size_t i = 2; i < polygon.size(); ++i)
    if (std::abs(turn(polygon[0], polygon[i - 1], polygon[i])) > kNoArea) return true;
  return false;
}

bool crosses_itself(const Polygon& polygon) {
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    for (std::size_t j = i + 2; j < polygon.size(); ++j) {
      const Point a = polygon[i], b = polygon[i + 1], c = polygon[j], d = polygon[(j + 1) % polygon.size()];
      if (on_opposite_sides(a, b, c, d) && on_opposite_sides(c, d, a, b)) return true;
    }
  }
  return false;
}

double Ruler::depth(const Polygon& polygon, Point point) const {
  double nearest = width + height;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const Point a = polygon[i], b = polygon[(i + 1) % polygon.size()];
    if (on_border(a, b)) continue;
    const double edge_x = (b.x - a.x) * width, edge_y = (b.y - a.y) * height;
    const double x = (point.x - a.x) * width, y = (point.y - a.y) * height;
    const double squared = edge_x * edge_x + edge_y * edge_y;
    const double along = squared > 0 ? std::clamp((x * edge_x + y * edge_y) / squared, 0.0, 1.0) : 0;
    nearest = std::min(nearest, std::hypot(x - along * edge_x, y - along * edge_y));
  }
  return contains(polygon, point) ? nearest : -nearest;
}

double Ruler::offset(const LineSettings& line, Point point) const {
  const double length = std::hypot((line.to.x - line.from.x) * width, (line.to.y - line.from.y) * height);
  return turn(line.from, line.to, point) * width * height / length;
}

bool Ruler::is_beside(const LineSettings& line, Point point) const {
  const double x = (line.to.x - line.from.x) * width, y = (line.to.y - line.from.y) * height;
  const double along = (point.x - line.from.x) * width * x + (point.y - line.from.y) * height * y;
  return along >= 0 && along <= x * x + y * y;
}

bool passes_between_ends(const LineSettings& line, Point before, Point after) {
  return turn(before, after, line.from) * turn(before, after, line.to) <= 0;
}

}  // namespace saccade::rules
