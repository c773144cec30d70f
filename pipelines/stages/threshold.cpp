// The stage `threshold`: removes the detections that only the tracker was meant to see.
#include "pipelines/stages/stage.h"

namespace saccade::stages {
namespace {

class ThresholdStage final : public Stage {
 public:
  void process(Observation& observation) override {
    const std::vector<std::size_t> strong = engine::positions_where(
        observation.frame, [&](const Detection& box) { return box.score > observation.score_for(box); });
    observation.frame.keep(strong);
    engine::keep_entries(observation.tracked.ids, strong);
  }
};

}  // namespace

Recipe read_threshold(config::SettingMap&, CameraContext&) { return plain_recipe<ThresholdStage>(); }

}  // namespace saccade::stages
