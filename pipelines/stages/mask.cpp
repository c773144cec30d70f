// The stage `mask`: removes the detections that stand in a mask.
#include <algorithm>
#include <utility>

#include "pipelines/stages/rules/geometry.h"
#include "pipelines/stages/shapes.h"

namespace saccade::stages {
namespace {

struct Mask {
  rules::Polygon polygon;
  std::vector<std::string> classes;
};

class MaskStage final : public Stage {
 public:
  MaskStage(const std::string&, const Resources&) {}

  void configure(std::vector<Mask> masks) { masks_ = std::move(masks); }

  void process(Observation& observation) override {
    FrameResult& frame = observation.frame;
    const auto is_masked = [&](const Detection& box) {
      return std::any_of(masks_.begin(), masks_.end(), [&](const Mask& mask) {
        return rules::applies_to(mask.classes, frame.label(box)) &&
               rules::contains(mask.polygon, rules::foot_of(box, frame.width, frame.height));
      });
    };
    frame.keep(engine::positions_where(frame, [&](const Detection& box) { return !is_masked(box); }));
  }

  void describe(CameraView& view) const override {
    for (const Mask& mask : masks_) view.masks.push_back(mask.polygon);
  }

 private:
  std::vector<Mask> masks_;
};

Mask read_one_mask(const config::Setting& value, CameraContext& camera) {
  if (!value.is(YamlNode::Kind::map)) return {read_polygon(value), {}};
  config::SettingMap keys(value);
  Mask mask{read_polygon(keys.required("polygon")), read_classes(value, keys, camera)};
  keys.finish();
  return mask;
}

}  // namespace

Recipe read_mask(config::SettingMap& keys, CameraContext& camera) {
  std::vector<Mask> masks;
  for (const config::Setting& mask : keys["masks"].items(kMaxShapes))
    masks.push_back(read_one_mask(mask, camera));
  return masks.empty() ? Recipe() : recipe_for<MaskStage>(masks);
}

}  // namespace saccade::stages
