// How things stand in front of one camera, as its stages describe it for the page, the status and outputs.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/stages/preview/preview.h"
#include "pipelines/stages/rules/settings.h"

namespace saccade::stages {

struct ZoneView {
  std::string name;
  rules::Polygon polygon;
  std::int64_t occupancy = 0;
};

struct LineView {
  std::string name;
  rules::Point from, to;
  std::int64_t to_left = 0, to_right = 0;  ///< Running totals, of every label.
  std::string left_name, right_name;
};

struct CameraView {
  std::string name;
  std::vector<std::string> stages;
  std::vector<ZoneView> zones;
  std::vector<LineView> lines;
  std::vector<rules::Polygon> masks;
  std::int64_t scaled_copies = 0;
  std::optional<bool> record_stream_up;  ///< Where clips come from a `record_uri`.
  bool withholds_clips = false;          ///< They show what its pictures blur, so they must not be served.
  std::shared_ptr<preview::Preview> preview;
};

}  // namespace saccade::stages
