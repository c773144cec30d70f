// A camera's keys: those of its source, and then its stages'.

#include <cstdio>
#include <tuple>

#include "base/text.h"
#include "pipelines/config/sections.h"
#include "saccade/error.h"

namespace saccade::config {
namespace {

constexpr int kMaxSide = 16384;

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

CameraConfig read_camera(const Setting& value, const std::vector<std::string>& model_names,
                         const Config& config) {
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
  assign(source.ca_file, section["ca_file"].path());
  assign(source.transport, section["transport"].choice<sources::Transport>({"tcp", "udp"}));
  if (const auto size = read_picture_size(section["size"])) std::tie(source.width, source.height) = *size;
  assign(source.format,
         section["format"].choice({"mjpeg", "h264", "yuyv", "uyvy", "nv12", "i420", "rgb", "bgr", "grey"}));
  source.rotate = 90 * section["rotate"].choice<int>({"0", "90", "180", "270"}).value_or(0);
  assign(source.record_uri, read_uri(section["record_uri"]));
  camera.scan = read_scan(section);

  source.packets = config.clips && rules::applies_to(config.clips->only.cameras, source.name);

  stages::CameraContext context{source, source.packets ? config.clips : std::nullopt,
                                config.http.has_value()};
  camera.stages = stages::read_stages(section, context);
  camera.class_lists = std::move(context.class_lists);
  camera.second_models = std::move(context.second_models);
  camera.blurred = std::move(context.blurred);
  for (const char* kind : {"zones", "lines"})
    if (const Setting rules = SettingMap(section)[kind]; rules.is(YamlNode::Kind::map))
      for (const Setting& rule : rules.members(SIZE_MAX)) camera.rule_names.push_back(rule.name());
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
