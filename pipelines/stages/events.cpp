// The stage `events`: what tracks do, in the picture and against zones and lines, and the counts of that.
#include <utility>

#include "pipelines/stages/rules/rules.h"
#include "pipelines/stages/shapes.h"

namespace saccade::stages {
namespace {

class EventStage final : public Stage {
 public:
  EventStage(std::string camera, const Resources& resources)
      : camera_(std::move(camera)), counts_(resources.counts), parked_(resources.parked) {}

  void configure(rules::RuleSettings settings) {
    rules_.configure(std::move(settings));
    if (!std::exchange(configured_, true)) rules_.inherit(camera_, parked_.of(camera_));
  }

  void process(Observation& observation) override {
    if (observation.new_classes) finish(observation.events);
    count(rules_.update(observation.frame, observation.tracked), observation.events);
    if (observation.frame.file.empty()) parked_.set(camera_, rules_.residents());
  }

  void pause(std::vector<rules::Event>& events) override {
    count(rules_.pause(), events);
    parked_.set(camera_, rules_.residents(), true);
  }

  void finish(std::vector<rules::Event>& events) override {
    count(rules_.finish(), events);
    parked_.set(camera_, {});
  }

  void describe(CameraView& view) const override {
    for (const rules::ZoneSettings& zone : rules_.settings().zones)
      view.zones.push_back({zone.name, zone.polygon, rules_.occupancy(zone.name)});
    for (const rules::LineSettings& line : rules_.settings().lines)
      view.lines.push_back(
          {line.name, line.from, line.to, counts_.crossings(view.name, line.name, rules::Side::left),
           counts_.crossings(view.name, line.name, rules::Side::right), line.left_name, line.right_name});
  }

 private:
  void count(std::vector<rules::Event> fresh, std::vector<rules::Event>& events) {
    for (rules::Event& event : fresh) counts_.add(events.emplace_back(std::move(event)));
  }

  const std::string camera_;
  rules::Counts& counts_;
  rules::ParkedObjects& parked_;
  bool configured_ = false;
  rules::Rules rules_;
};

rules::ZoneSettings read_zone(const config::Setting& value, CameraContext& camera) {
  config::SettingMap keys(value);
  rules::ZoneSettings zone{value.name(), read_polygon(keys.required("polygon")),
                           read_classes(value, keys, camera)};
  config::assign(zone.dwell, keys["dwell"].duration("30d"));
  config::assign(zone.enter_after, keys["enter_after"].duration("30d"));
  keys.finish();
  return zone;
}

rules::LineSettings read_line(const config::Setting& value, CameraContext& camera) {
  config::SettingMap keys(value);
  const std::optional<rules::Point> from = read_point(keys.required("from"));
  const std::optional<rules::Point> to = read_point(keys.required("to"));
  if (from && to && from->x == to->x && from->y == to->y) value.fail("'from' and 'to' are the same point");
  rules::LineSettings line{value.name(), from.value_or(rules::Point{}), to.value_or(rules::Point{}),
                           read_classes(value, keys, camera)};
  if (const config::Setting names = keys["names"]) {
    config::SettingMap sides(names);
    config::assign(line.left_name, sides["left"].text());
    config::assign(line.right_name, sides["right"].text());
    sides.finish();
    if (!line.left_name.empty() && line.left_name == line.right_name)
      names.fail("the two sides have the same name");
  }
  keys.finish();
  return line;
}

}  // namespace

Recipe read_events(config::SettingMap& keys, CameraContext& camera) {
  rules::RuleSettings settings;
  for (const config::Setting& zone : keys["zones"].members(kMaxShapes))
    settings.zones.push_back(read_zone(zone, camera));
  for (const config::Setting& line : keys["lines"].members(kMaxShapes))
    settings.lines.push_back(read_line(line, camera));
  camera.has_zones_or_lines = !settings.zones.empty() || !settings.lines.empty();
  return recipe_for<EventStage>(settings);
}

}  // namespace saccade::stages
