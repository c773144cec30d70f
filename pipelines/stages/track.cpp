// The stage `track`: gives each detection its track.
#include <utility>

#include "pipelines/stages/stage.h"
#include "runtime/image/box.h"

namespace saccade::stages {
namespace {

class TrackStage final : public Stage {
 public:
  TrackStage(const std::string& camera, const Resources& resources)
      : inherited_(resources.parked.of(camera)) {}

  void configure(tracking::TrackerSettings settings) {
    settings_ = settings;
    tracker_.configure(settings);
  }

  /// Tracks follow a change of resolution, but a model with other classes ends them.
  void process(Observation& observation) override {
    const FrameResult& frame = observation.frame;
    if (observation.new_classes) tracker_.clear();
    tracker_.set_picture(frame.width, frame.height);
    if (!inherited_.empty()) inherit(observation);

    const double seconds = frame.pts_ms / 1000;
    if (frame.repeated && tracker_.can_hold(frame.detections.size())) {
      observation.tracked = tracker_.hold(seconds);
      return;
    }
    std::vector<float> scores;
    for (const Detection& box : frame.detections) scores.push_back(observation.score_for(box));
    observation.tracked = tracker_.update(seconds, frame.detections, scores);
  }

  void pause(std::vector<rules::Event>&) override { tracker_.clear(tracker_.parked()); }
  std::chrono::duration<double> longest_pause() const override {
    return std::chrono::duration<double>(settings_.parked_for);
  }

  void finish(std::vector<rules::Event>&) override {
    inherited_.clear();
    tracker_.clear();
  }

 private:
  /// Takes over the objects that were parked when the service last ran.
  void inherit(Observation& observation) {
    const FrameResult& frame = observation.frame;
    std::vector<tracking::ParkedObject> objects;
    for (const rules::Resident& resident : std::exchange(inherited_, {})) {
      tracking::ParkedObject& object = objects.emplace_back(resident.object);
      object.box = scaled(object.box, static_cast<float>(frame.width) / static_cast<float>(resident.width),
                          static_cast<float>(frame.height) / static_cast<float>(resident.height));
      if (static_cast<std::size_t>(object.box.class_id) >= frame.labels->size() ||
          frame.label(object.box) != resident.label)
        observation.new_classes = true;
    }
    tracker_.clear(objects);
    if (observation.new_classes) tracker_.clear();
  }

  tracking::TrackerSettings settings_;
  tracking::Tracker tracker_;
  std::vector<rules::Resident> inherited_;
};

}  // namespace

Recipe read_track(config::SettingMap& keys, CameraContext&) {
  tracking::TrackerSettings settings;
  config::SettingMap times(keys["tracker"]);
  const auto read = [&](const char* name, const char* most, double& seconds) {
    if (const auto time = times[name].duration(most)) seconds = std::chrono::duration<double>(*time).count();
  };
  read("lost_after", "10m", settings.lost_after);
  read("parked_for", "30d", settings.parked_for);
  times.finish();
  return recipe_for<TrackStage>(settings);
}

}  // namespace saccade::stages
