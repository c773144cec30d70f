// Points, polygons and lists of classes, as stages' keys give them.
#pragma once

#include <cstddef>
#include <optional>

#include "pipelines/stages/stage.h"

namespace saccade::stages {

/// Of one kind, for one camera.
constexpr std::size_t kMaxShapes = 256;

std::optional<rules::Point> read_point(const config::Setting& value);
rules::Polygon read_polygon(const config::Setting& value);

/// The key `classes` of the map `owner`, whose keys are `keys`.
std::vector<std::string> read_classes(const config::Setting& owner, config::SettingMap& keys,
                                      CameraContext& camera);

}  // namespace saccade::stages
