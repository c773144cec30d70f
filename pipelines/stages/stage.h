// A stage: one step on a camera's way from detections to events, clips and the live picture. registry.cpp
// lists them in order.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipelines/config/reader/setting.h"
#include "pipelines/core/packet.h"
#include "pipelines/core/result.h"
#include "pipelines/health/ledger.h"
#include "pipelines/sources/common/settings.h"
#include "pipelines/stages/clips/settings.h"
#include "pipelines/stages/clips/writer.h"
#include "pipelines/stages/rules/counts.h"
#include "pipelines/stages/rules/event.h"
#include "pipelines/stages/rules/parked.h"
#include "pipelines/stages/second/question.h"
#include "pipelines/stages/view.h"
#include "runtime/tracking/tracker.h"

namespace saccade::stages {

/// One frame on its way through the stages.
struct Observation {
  FrameResult frame;
  float score = 0;           ///< The user's threshold. Weaker detections are there for the tracker alone.
  bool new_classes = false;  ///< A model with other labels has taken over, so earlier class ids mean nothing.
  /// From the stage `track` on, its `ids` are parallel to the frame's detections.
  tracking::TrackedFrame tracked;
  std::vector<rules::Event> events;
  Detections unfiltered;              ///< As the model gave them, before any stage removed some.
  batching::Requests awaited;         ///< See `Stage::join`.
  std::map<int, float> class_scores;  ///< By class, where one has a threshold of its own in place of `score`.

  float score_for(const Detection& box) const {
    const auto own = class_scores.find(box.class_id);
    return own == class_scores.end() ? score : own->second;
  }
};

/// Calls do not overlap, except that `on_packet` may come at any time.
class Stage {
 public:
  virtual ~Stage() = default;

  /// On a model's thread, for each frame in order.
  virtual void process(Observation& observation) = 0;
  /// Follows each `process`, before any later stage or frame. Where that left requests in `awaited`, it comes
  /// once they are settled, or a live camera can wait no longer. Only one stage of a chain may leave any.
  virtual void join(Observation& /*observation*/) {}
  /// On a decoder's thread. It must be quick, and must not throw.
  virtual void on_packet(const Packet& /*packet*/) {}
  /// The stream is over, and `events` are those of earlier stages. Another may follow, on a new clock.
  virtual void finish(std::vector<rules::Event>& /*events*/) {}
  /// In place of `finish`, for a live camera that is expected back: it is silent, or the service is stopping.
  virtual void pause(std::vector<rules::Event>& events) { finish(events); }
  /// How long it keeps anything through a pause. `finish` follows when no stage keeps anything.
  virtual std::chrono::duration<double> longest_pause() const { return {}; }
  /// About once a second.
  virtual void tick() {}
  virtual void describe(CameraView& /*view*/) const {}
};

/// What all cameras share. It outlives their stages.
struct Resources {
  health::Ledger& ledger;
  rules::Counts& counts;
  rules::ParkedObjects& parked;
  clips::ClipWriter& clips;
  second::Ask ask;
};

/// Gives a stage its settings, and first makes it unless it is `running`, as it may be at a reload.
using Recipe = std::function<std::shared_ptr<Stage>(std::shared_ptr<Stage> running, const std::string& camera,
                                                    const Resources& resources)>;

/// For a stage that has the constructor (camera, resources) and the method `configure(settings...)`.
template <class Type, class... Settings>
Recipe recipe_for(Settings... settings) {
  return [=](std::shared_ptr<Stage> running, const std::string& camera, const Resources& resources) {
    if (!running) running = std::make_shared<Type>(camera, resources);
    static_cast<Type&>(*running).configure(settings...);
    return running;
  };
}

/// For a stage that has nothing to be told.
template <class Type>
Recipe plain_recipe() {
  return [](std::shared_ptr<Stage> running, const std::string&, const Resources&) -> std::shared_ptr<Stage> {
    return running ? running : std::make_shared<Type>();
  };
}

/// A list of labels in the configuration, to be checked once the model is loaded.
struct ClassList {
  std::string key;  ///< Of the map that has `classes`.
  std::vector<std::string> labels;
};

/// What the readers of a camera's stages know, and what each leaves for the next.
struct CameraContext {
  sources::CameraSettings source;
  std::optional<clips::ClipSettings> clips;
  bool has_page = false;
  bool has_zones_or_lines = false;
  std::vector<ClassList> class_lists;
  std::vector<second::Settings> second_models;
  std::vector<std::string> blurred;  ///< Labels, and names of `second_models`.
};

/// Reads a stage's keys from a camera's. The recipe is empty where the camera has no need of the stage.
using ReadStage = Recipe(config::SettingMap& keys, CameraContext& camera);

}  // namespace saccade::stages
