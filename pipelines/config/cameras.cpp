// A camera's keys: its source, and its zones, lines and masks.
#include <cmath>
#include <cstdio>
#include <tuple>

#include "base/text.h"
#include "pipelines/config/sections.h"
#include "saccade/error.h"

namespace saccade::config {
namespace {

constexpr std::size_t kMaxShapes = 256;
constexpr std::size_t kMaxCorners = 1024;
constexpr int kMaxSide = 16384;

std::optional<rules::Point> read_point(const Setting& value) {
  if (!value) return std::nullopt;
  const std::vector<Setting> pair =
      value.is(YamlNode::Kind::list) ? value.items(kMaxCorners) : std::vector<Setting>();
  if (pair.size() != 2) return value.expected("a point [x, y], in fractions of the picture");
  const std::optional<double> x = pair[0].number(0, 1), y = pair[1].number(0, 1);
  return x && y ? std::optional(rules::Point{*x, *y}) : std::nullopt;
}

bool encloses_an_area(const rules::Polygon& polygon) {
  for (std::size_t i = 2; i < polygon.size(); ++i) {
    const rules::Point &a = polygon[0], &b = polygon[i - 1], &c = polygon[i];
    if (std::abs((b.x - a.x) * (c.y - a.y) - (c.x - a.x) * (b.y - a.y)) > 1e-12) return true;
  }
  return false;
}

rules::Polygon read_polygon(const Setting& value) {
  rules::Polygon polygon;
  if (value.is(YamlNode::Kind::list)) {
    const std::vector<Setting> corners = value.items(kMaxCorners);
    for (const Setting& corner : corners)
      if (const std::optional<rules::Point> point = read_point(corner)) polygon.push_back(*point);
    if (polygon.size() == corners.size() && !encloses_an_area(polygon))
      value.fail("a polygon needs three points or more, not all in one line");
  } else if (value) {
    value.expected("a list of points, such as [[0, 0], [1, 0], [1, 1]]");
  }
  return polygon;
}

rules::ZoneSettings read_zone(const Setting& value) {
  SettingMap section(value);
  rules::ZoneSettings zone{value.name(), read_polygon(section.required("polygon")),
                           section["classes"].texts()};
  assign(zone.dwell, section["dwell"].duration("30d"));
  section.finish();
  return zone;
}

rules::LineSettings read_line(const Setting& value) {
  SettingMap section(value);
  const std::optional<rules::Point> from = read_point(section.required("from"));
  const std::optional<rules::Point> to = read_point(section.required("to"));
  if (from && to && from->x == to->x && from->y == to->y) value.fail("'from' and 'to' are the same point");
  rules::LineSettings line{value.name(), from.value_or(rules::Point{}), to.value_or(rules::Point{}),
                           section["classes"].texts()};
  section.finish();
  return line;
}

rules::MaskSettings read_mask(const Setting& value) {
  if (!value.is(YamlNode::Kind::map)) return {read_polygon(value), {}};
  SettingMap section(value);
  rules::MaskSettings mask{read_polygon(section.required("polygon")), section["classes"].texts()};
  section.finish();
  return mask;
}

std::string read_model_name(const Setting& camera, const Setting& value,
                            const std::vector<std::string>& names) {
  if (!value && names.size() > 1) camera.fail("the key 'model' is missing, and there are several models");
  if (!value) return names.size() == 1 ? names[0] : "";
  const std::optional<std::string> name = value.text();
  for (const std::string& known : names)
    if (name == known) return known;
  if (name && !names.empty()) value.fail("no model is named '" + *name + "'; " + suggestion(*name, names));
  return "";
}

/// Reports what `check_source` refuses at the key that names the source.
void check_at(const Setting& value, const sources::CameraSettings& source) {
  try {
    sources::check_source(source);
  } catch (const InputError& error) {
    value.fail(sources::redact(error.what(), source));
  }
}

}  // namespace

std::optional<std::string> read_uri(const Setting& value) {
  const std::optional<std::string> text = value.text();
  return !text || text->find("://") != std::string::npos ? text : value.path();
}

std::optional<std::pair<int, int>> read_picture_size(const Setting& value) {
  const std::optional<std::string> text = value.text();
  if (!text) return std::nullopt;
  int width = 0, height = 0;
  char more = 0;
  if (std::sscanf(lower_case(*text).c_str(), "%5d x %5d %c", &width, &height, &more) == 2 && width > 0 &&
      height > 0 && width <= kMaxSide && height <= kMaxSide)
    return std::pair(width, height);
  return value.expected("WIDTHxHEIGHT, such as 640x480");
}

CameraConfig read_camera(const Setting& value, const std::vector<std::string>& model_names) {
  CameraConfig camera;
  sources::CameraSettings& source = camera.source;
  SettingMap section(value);
  source.name = value.name();
  const Setting gstreamer = section["gstreamer"];
  const Setting uri = gstreamer ? section["uri"] : section.required("uri");
  assign(source.uri, read_uri(uri));
  const std::optional<std::string> elements = gstreamer.text();
  assign(source.gstreamer, elements);
  assign(source.username, section["username"].text());
  assign(source.password, section["password"].text());
  source.model = read_model_name(value, section["model"], model_names);
  assign(source.fps, section["fps"].number(0.001, 1000));
  assign(source.priority, section["priority"].choice<sources::Priority>({"low", "normal", "high"}));
  assign(source.transport, section["transport"].choice<sources::Transport>({"tcp", "udp"}));
  if (const auto size = read_picture_size(section["size"])) std::tie(source.width, source.height) = *size;
  assign(source.format,
         section["format"].choice({"mjpeg", "h264", "yuyv", "uyvy", "nv12", "i420", "rgb", "bgr", "grey"}));
  source.rotate = 90 * section["rotate"].choice<int>({"0", "90", "180", "270"}).value_or(0);
  assign(source.record_uri, read_uri(section["record_uri"]));

  for (const Setting& zone : section["zones"].members(kMaxShapes))
    camera.rules.zones.push_back(read_zone(zone));
  for (const Setting& line : section["lines"].members(kMaxShapes))
    camera.rules.lines.push_back(read_line(line));
  for (const Setting& mask : section["masks"].items(kMaxShapes))
    camera.rules.masks.push_back(read_mask(mask));
  section.finish();

  if (uri && gstreamer)
    gstreamer.fail("give 'uri' or 'gstreamer', not both");
  else if (elements && elements->empty())
    gstreamer.expected("GStreamer elements");
  else if (!source.uri.empty() || !source.gstreamer.empty())
    check_at(uri ? uri : gstreamer, source);
  return camera;
}

}  // namespace saccade::config
