// The stages that there are.
#pragma once

#include <string>
#include <vector>

#include "pipelines/stages/stage.h"

namespace saccade::stages {

struct StageSettings {
  std::string name;
  Recipe recipe;
};

/// Those that a camera's keys call for, in the order in which they run.
std::vector<StageSettings> read_stages(config::SettingMap& keys, CameraContext& camera);

}  // namespace saccade::stages
