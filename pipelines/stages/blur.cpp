// The stage `blur`: chooses what pictures of a frame must not show. `thumbnail` does the blurring.
#include <algorithm>
#include <utility>

#include "pipelines/stages/stage.h"
#include "runtime/engine/box_geometry.h"

namespace saccade::stages {
namespace {

/// A place stays blurred this long after its object was last found, since detectors miss frames.
constexpr double kLingerMs = 1000;
/// On each side, as a share of the box's size. Boxes leave out hair and hands.
constexpr float kMargin = 0.1F;
/// A box that overlaps an earlier one by this IoU has taken its place.
constexpr float kSamePlace = 0.5F;

class BlurStage final : public Stage {
 public:
  BlurStage(const std::string&, const Resources&) {}

  void configure(std::vector<std::string> labels, bool serves_clips) {
    labels_ = std::move(labels);
    serves_clips_ = serves_clips;
  }

  /// The stage `then` has put its own boxes in `blurred` already.
  void process(Observation& observation) override {
    FrameResult& frame = observation.frame;
    for (const Detection& box : observation.unfiltered)
      if (std::count(labels_.begin(), labels_.end(), frame.label(box)) != 0) frame.blurred.push_back(box);

    const auto is_over = [&](const Place& place) {
      return frame.pts_ms - place.found_ms > kLingerMs ||
             std::any_of(frame.blurred.begin(), frame.blurred.end(),
                         [&](const Detection& box) { return iou_of(box, place.box) > kSamePlace; });
    };
    places_.erase(std::remove_if(places_.begin(), places_.end(), is_over), places_.end());
    for (const Detection& box : std::exchange(frame.blurred, {})) places_.push_back({box, frame.pts_ms});
    for (const Place& place : places_) {
      const Detection& box = place.box;
      const float across = kMargin * (box.x2 - box.x1), down = kMargin * (box.y2 - box.y1);
      frame.blurred.push_back({0, 0, box.x1 - across, box.y1 - down, box.x2 + across, box.y2 + down});
    }
  }

  void finish(std::vector<rules::Event>&) override { places_.clear(); }

  void describe(CameraView& view) const override { view.withholds_clips = !serves_clips_; }

 private:
  struct Place {
    Detection box;
    double found_ms;
  };

  std::vector<std::string> labels_;
  bool serves_clips_ = false;
  std::vector<Place> places_;
};

}  // namespace

/// `read_then` has read the key `blur`, since it needs it too.
Recipe read_blur(config::SettingMap& keys, CameraContext& camera) {
  const bool serves_clips = keys["serve_unblurred_clips"].boolean().value_or(false);
  return camera.blurred.empty() ? Recipe() : recipe_for<BlurStage>(camera.blurred, serves_clips);
}

}  // namespace saccade::stages
