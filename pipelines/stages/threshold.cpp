// The stage `threshold`: removes the detections that only the tracker was meant to see.
#include "pipelines/stages/stage.h"

namespace saccade::stages {
namespace {

class ThresholdStage final : public Stage {
 public:
  void process(Observation& observation) override {
    Detections& detections = observation.frame.detections;
    std::vector<std::int64_t>& ids = observation.tracked.ids;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < detections.size(); ++i) {
      if (detections[i].score <= observation.score) continue;
      detections[kept] = detections[i];
      ids[kept++] = ids[i];
    }
    detections.resize(kept);
    ids.resize(kept);
  }
};

}  // namespace

Recipe read_threshold(config::SettingMap&, CameraContext&) { return plain_recipe<ThresholdStage>(); }

}  // namespace saccade::stages
