#include "pipelines/stages/registry.h"

// A line for each, in the order in which they run. NAME.cpp defines read_NAME, and
// configs/saccade.schema.json lists its keys.
// clang-format off
#define SACCADE_STAGES(STAGE) \
  STAGE(mask)                 \
  STAGE(filters)              \
  STAGE(track)                \
  STAGE(events)               \
  STAGE(threshold)            \
  STAGE(then)                 \
  STAGE(blur)                 \
  STAGE(record)               \
  STAGE(preview)
// clang-format on

namespace saccade::stages {

#define SACCADE_DECLARE_STAGE(name) ReadStage read_##name;
SACCADE_STAGES(SACCADE_DECLARE_STAGE)

std::vector<StageSettings> read_stages(config::SettingMap& keys, CameraContext& camera) {
  struct Entry {
    const char* name;
    ReadStage* read;
  };
#define SACCADE_LIST_STAGE(name) {#name, read_##name},
  constexpr Entry kStages[] = {SACCADE_STAGES(SACCADE_LIST_STAGE)};

  std::vector<StageSettings> chosen;
  for (const Entry& stage : kStages)
    if (Recipe recipe = stage.read(keys, camera)) chosen.push_back({stage.name, std::move(recipe)});
  return chosen;
}

}  // namespace saccade::stages
