// The stage `filters`: gives classes thresholds of their own, and removes boxes of a size that they cannot
// have.
#include <algorithm>
#include <map>
#include <utility>

#include "pipelines/stages/stage.h"

namespace saccade::stages {
namespace {

constexpr std::size_t kMaxFilters = 1024;
/// No side of a box can be more picture heights than this.
constexpr double kLongestSide = 10;

struct ClassFilter {
  std::optional<float> score;
  float min_size = 0, max_size = kLongestSide;
};

using ClassFilters = std::map<std::string, ClassFilter>;

class FilterStage final : public Stage {
 public:
  FilterStage(const std::string&, const Resources&) {}

  void configure(ClassFilters filters) { filters_ = std::move(filters); }

  void process(Observation& observation) override {
    FrameResult& frame = observation.frame;
    frame.keep(engine::positions_where(frame, [&](const Detection& box) {
      const auto found = filters_.find(frame.label(box));
      if (found == filters_.end()) return true;
      const ClassFilter& filter = found->second;
      if (filter.score) observation.class_scores[box.class_id] = *filter.score;
      const float size = std::max(box.x2 - box.x1, box.y2 - box.y1) / static_cast<float>(frame.height);
      return size >= filter.min_size && size <= filter.max_size;
    }));
  }

 private:
  ClassFilters filters_;
};

ClassFilter read_filter(const config::Setting& value) {
  config::SettingMap keys(value);
  ClassFilter filter;
  if (const std::optional<double> score = keys["score"].number(0.1, 1))
    filter.score = static_cast<float>(*score);
  config::assign(filter.min_size, keys["min_size"].number(0, kLongestSide));
  config::assign(filter.max_size, keys["max_size"].number(0, kLongestSide));
  if (filter.min_size > filter.max_size) value.fail("'min_size' is more than 'max_size'");
  keys.finish();
  return filter;
}

}  // namespace

Recipe read_filters(config::SettingMap& keys, CameraContext& camera) {
  ClassFilters filters;
  for (const config::Setting& value : keys["filters"].members(kMaxFilters)) {
    filters[value.name()] = read_filter(value);
    camera.class_lists.push_back({value.key(), {value.name()}});
  }
  return filters.empty() ? Recipe() : recipe_for<FilterStage>(filters);
}

}  // namespace saccade::stages
