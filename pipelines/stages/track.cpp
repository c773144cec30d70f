// The stage `track`: gives each detection its track.
#include "pipelines/stages/stage.h"

namespace saccade::stages {
namespace {

class TrackStage final : public Stage {
 public:
  /// Tracks follow a change of resolution, but a model with other classes ends them.
  void process(Observation& observation) override {
    const FrameResult& frame = observation.frame;
    if (observation.new_classes) tracker_.clear();
    tracker_.set_picture(frame.width, frame.height);
    observation.tracked = tracker_.update(frame.pts_ms / 1000, frame.detections, observation.score);
  }

  void finish(std::vector<rules::Event>&) override { tracker_.clear(); }

 private:
  tracking::Tracker tracker_;
};

}  // namespace

Recipe read_track(config::SettingMap&, CameraContext&) { return plain_recipe<TrackStage>(); }

}  // namespace saccade::stages
