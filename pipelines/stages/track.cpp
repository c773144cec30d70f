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
    if (width_ > 0 && (frame.width != width_ || frame.height != height_))
      tracker_.rescale(static_cast<float>(frame.width) / static_cast<float>(width_),
                       static_cast<float>(frame.height) / static_cast<float>(height_));
    width_ = frame.width;
    height_ = frame.height;
    observation.tracked = tracker_.update(frame.pts_ms / 1000, frame.detections, observation.score);
  }

  void finish(std::vector<rules::Event>&) override { tracker_.clear(); }

 private:
  tracking::Tracker tracker_;
  int width_ = 0, height_ = 0;
};

}  // namespace

Recipe read_track(config::SettingMap&, CameraContext&) { return plain_recipe<TrackStage>(); }

}  // namespace saccade::stages
