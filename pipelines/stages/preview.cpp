// The stage `preview`: the live picture, where there is a page to show it.
#include "pipelines/stages/stage.h"

namespace saccade::stages {
namespace {

class PreviewStage final : public Stage {
 public:
  void process(Observation& observation) override {
    preview_->offer(observation.frame, observation.tracked.ids);
  }
  void tick() override { preview_->tidy(); }

  void describe(CameraView& view) const override {
    view.preview = preview_;
    view.scaled_copies += preview_->made();
  }

 private:
  const std::shared_ptr<preview::Preview> preview_ = std::make_shared<preview::Preview>();
};

}  // namespace

Recipe read_preview(config::SettingMap&, CameraContext& camera) {
  return camera.has_page ? plain_recipe<PreviewStage>() : Recipe();
}

}  // namespace saccade::stages
