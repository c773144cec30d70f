// The readers of the configuration's larger parts, for parse.cpp.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "pipelines/config/config.h"
#include "pipelines/config/reader/setting.h"

namespace saccade::config {

/// A URI as it stands, or a path made absolute.
std::optional<std::string> read_uri(const Setting& value);

/// WIDTHxHEIGHT.
std::optional<std::pair<int, int>> read_picture_size(const Setting& value);

std::optional<std::chrono::milliseconds> read_max_age(const Setting& value);
/// A bare number is seconds, but as an age it was very likely meant for days.
bool lacks_unit(const Setting& duration);

batching::Scan read_scan(SettingMap& camera);

/// `config` has its outputs and `http` already.
CameraConfig read_camera(const Setting& value, const std::vector<std::string>& model_names,
                         const Config& config);

/// Fills `config.outputs` and `config.clips`.
void read_outputs(const Setting& value, Config& config);

}  // namespace saccade::config
