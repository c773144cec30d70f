#include "pipelines/stages/shapes.h"

#include "pipelines/stages/rules/geometry.h"

namespace saccade::stages {

constexpr std::size_t kMaxCorners = 1024;

std::optional<rules::Point> read_point(const config::Setting& value) {
  if (!value) return std::nullopt;
  const std::vector<config::Setting> pair =
      value.is(YamlNode::Kind::list) ? value.items(kMaxCorners) : std::vector<config::Setting>();
  if (pair.size() != 2) return value.expected("a point [x, y], in fractions of the picture");
  const std::optional<double> x = pair[0].number(0, 1), y = pair[1].number(0, 1);
  return x && y ? std::optional(rules::Point{*x, *y}) : std::nullopt;
}

rules::Polygon read_polygon(const config::Setting& value) {
  rules::Polygon polygon;
  if (!value.is(YamlNode::Kind::list)) {
    if (value) value.expected("a list of points, such as [[0, 0], [1, 0], [1, 1]]");
    return polygon;
  }
  const std::vector<config::Setting> corners = value.items(kMaxCorners);
  for (const config::Setting& corner : corners)
    if (const std::optional<rules::Point> point = read_point(corner)) polygon.push_back(*point);
  if (polygon.size() != corners.size()) return polygon;
  if (!rules::encloses_an_area(polygon))
    value.fail("a polygon needs three points or more, not all in one line");
  else if (rules::crosses_itself(polygon))
    value.fail("this polygon crosses itself; give its points in order round its edge");
  return polygon;
}

std::vector<std::string> read_classes(const config::Setting& owner, config::SettingMap& keys,
                                      CameraContext& camera) {
  return camera.class_lists.emplace_back(ClassList{owner.key(), keys["classes"].texts()}).labels;
}

}  // namespace saccade::stages
