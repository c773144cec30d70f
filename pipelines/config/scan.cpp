// A camera's `roi`, `tiles` and `motion`.
#include "pipelines/config/sections.h"

namespace saccade::config {
namespace {

std::optional<tiling::Roi> read_roi(const Setting& value) {
  if (!value) return std::nullopt;
  const std::string wanted =
      "[left, top, right, bottom] in fractions of the picture, such as [0.25, 0, 1, 0.6]";
  if (!value.is(YamlNode::Kind::list)) return value.expected(wanted);
  std::vector<double> edges;
  for (const Setting& item : value.items(1024)) {
    const std::optional<double> edge = item.number(0, 1);
    if (!edge) return std::nullopt;
    edges.push_back(*edge);
  }
  const std::optional<tiling::Roi> roi = tiling::make_roi(edges);
  if (!roi) value.fail("expected " + wanted);
  return roi;
}

std::optional<tiling::Tiles> read_tiles(const Setting& value) {
  const std::optional<std::string> text = value.text();
  if (!text) return std::nullopt;
  const std::optional<tiling::Tiles> tiles = tiling::parse_tiles(*text);
  return tiles ? tiles : value.expected(tiling::kTilesRule);
}

}  // namespace

batching::Scan read_scan(SettingMap& camera) {
  batching::Scan scan;
  assign(scan.layout.roi, read_roi(camera["roi"]));
  assign(scan.layout.tiles, read_tiles(camera["tiles"]));
  assign(scan.motion, camera["motion"].boolean());
  return scan;
}

}  // namespace saccade::config
